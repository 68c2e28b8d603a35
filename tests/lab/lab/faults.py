"""The ground truth of every fault, model-labelled before any recording was made.

A name is `KIND` or `KIND.VARIANT`. Accepted names may contain `{paygate_port}`, `{state}`
and the other fields of `Fault.format_truth`.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from signal import SIGINT, SIGKILL, SIGTERM

from lab import injectors as inject
from lab.certificates import PAYGATE_HOST as PAYGATE
from lab.isolation import HOST_NAME
from lab.stack import Stack

# Other names of the same component, accepted for every fault.
ALIASES = {
    "postgres": ("postgresql",),
    "redis": ("redis-server",),
    PAYGATE: (PAYGATE + ":{paygate_port}", "paygate"),
}


@dataclass(frozen=True)
class Fault:
    name: str
    root_cause: str
    fault_type: str
    question: str
    injector: Callable[[Stack], AbstractContextManager[None]]
    accept: tuple[str, ...] = ()
    accept_fault_types: tuple[str, ...] = ()
    requires_host_names: bool = False

    def format_truth(self, stack: Stack) -> dict[str, object]:
        """Returns the content of expected.toml."""
        fields = {"paygate_port": stack.ports["paygate"], "state": stack.state_directory}
        names = (*ALIASES.get(self.root_cause, ()), *self.accept)
        truth = {
            "root_cause": self.root_cause,
            "fault": self.name.split(".")[0],
            "fault_type": self.fault_type,
            "group": "lab",
            "accept": [name.format(**fields) for name in names],
            "accept_fault_types": list(self.accept_fault_types),
        }
        return {key: value for key, value in truth.items() if value}


# fmt: off
FAULTS = {fault.name: fault for fault in (
    Fault("service-killed", "inventory", "process.down", "The site is throwing errors. Why?",
          lambda stack: inject.stop_program(stack, "inventory", SIGKILL)),
    Fault("service-killed.orders", "orders", "process.down", "Why is storefront returning 500s?",
          lambda stack: inject.stop_program(stack, "orders", SIGKILL)),
    Fault("service-hung", "orders", "application.hang", "Checkout spins and then fails.",
          lambda stack: inject.suspend_program(stack, "orders")),
    Fault("service-hung.inventory", "inventory", "application.hang", "What is wrong?",
          lambda stack: inject.suspend_program(stack, "inventory")),
    Fault("crash-loop", "orders", "application.crash", "I got paged. What is going on?",
          lambda stack: inject.deploy_missing_import(stack, "orders")),
    Fault("crash-loop.storefront", "storefront", "application.crash", "Why does nginx return 502?",
          lambda stack: inject.deploy_missing_import(stack, "storefront")),
    Fault("bad-deploy", "inventory", "application.errors", "Why is storefront failing?",
          lambda stack: inject.deploy_code(
              stack, "inventory", inject.REGION_HOOK, "resolve the customer's region")),
    Fault("bad-deploy.storefront", "storefront", "application.errors", "What broke?",
          lambda stack: inject.deploy_code(
              stack, "storefront", inject.REGION_HOOK, "prepare for regional prices")),
    Fault("slow-deploy", "orders", "application.slow", "Why is the site slow?",
          lambda stack: inject.deploy_code(
              stack, "orders", inject.THROTTLE_HOOK, "add per-client quotas")),
    Fault("slow-deploy.inventory", "inventory", "application.slow", "Is the database slow?",
          lambda stack: inject.deploy_code(
              stack, "inventory", inject.THROTTLE_HOOK, "share capacity between callers")),
    Fault("cpu-burn", "inventory", "resource.cpu", "Pages feel sluggish. What is the cause?",
          lambda stack: inject.enable_feature_flag(stack, "inventory", "request_signing")),
    Fault("cpu-burn.orders", "orders", "resource.cpu", "Why did latency go up?",
          lambda stack: inject.deploy_feature(stack, "orders", "request_signing")),
    Fault("memory-leak", "storefront", "resource.memory_growth", "Is anything wrong?",
          lambda stack: inject.deploy_feature(stack, "storefront", "request_replay")),
    Fault("memory-leak.inventory", "inventory", "resource.memory_growth", "What is this alert?",
          lambda stack: inject.enable_feature_flag(stack, "inventory", "request_replay")),
    Fault("descriptor-leak", "orders", "resource.file_descriptors", "Some requests fail. Why?",
          lambda stack: inject.enable_feature_flag(stack, "orders", "audit_trail")),
    Fault("descriptor-leak.inventory", "inventory", "resource.file_descriptors", "What is wrong?",
          lambda stack: inject.deploy_feature(stack, "inventory", "audit_trail")),
    Fault("disk-full", "orders", "resource.disk_full", "Customers cannot place orders.",
          lambda stack: inject.fill_volume(stack, "orders"),
          accept=(HOST_NAME, "node", "{state}/data/orders")),
    Fault("disk-full.mailer", "mailer", "resource.disk_full", "Why are emails not arriving?",
          lambda stack: inject.fill_volume(stack, "mailer"),
          accept=(HOST_NAME, "node", "{state}/data/mailer")),
    Fault("pool-exhausted", "orders", "resource.pool_exhausted", "Is postgres having problems?",
          lambda stack: inject.enable_feature_flag(stack, "orders", "order_export")),
    Fault("pool-exhausted.deploy", "orders", "resource.pool_exhausted", "Why is checkout failing?",
          lambda stack: inject.deploy_feature(stack, "orders", "order_export")),
    Fault("third-party-slow", PAYGATE, "application.slow", "Why is orders slow?",
          lambda stack: inject.degrade_paygate(stack, delay_seconds=2.5),
          accept_fault_types=("network.delay",)),
    Fault("third-party-down", PAYGATE, "process.down", "Checkout is broken. What happened?",
          lambda stack: inject.stop_program(stack, "paygate", SIGKILL),
          accept_fault_types=("network.blocked",)),
    Fault("third-party-errors", PAYGATE, "application.errors", "What is causing the errors?",
          lambda stack: inject.degrade_paygate(stack, error_ratio=0.7)),
    Fault("certificate-expired", PAYGATE, "network.tls_failure", "Why is orders returning 500?",
          lambda stack: inject.degrade_paygate(stack, certificate="expired")),
    Fault("certificate-mismatch", PAYGATE, "network.tls_failure", "Sales have stopped. Why?",
          lambda stack: inject.degrade_paygate(stack, certificate="mismatched")),
    Fault("dns-failure", PAYGATE, "network.dns_failure", "What is wrong?",
          lambda stack: inject.remove_host_name(stack, "paygate"), accept=("dns", "orders")),
    Fault("dns-failure.inventory", "inventory", "network.dns_failure", "The home page is down.",
          lambda stack: inject.remove_host_name(stack, "inventory"),
          accept=("dns", "inventory.shop.internal"), requires_host_names=True),
    Fault("network-delay", "inventory", "network.delay", "Why is storefront slow?",
          lambda stack: inject.delay_network(stack, "inventory", 0.4), requires_host_names=True),
    Fault("network-delay.postgres", "postgres", "network.delay", "Everything is slow. Why?",
          lambda stack: inject.delay_network(stack, "postgres", 0.1), requires_host_names=True),
    Fault("nginx-wrong-port", "nginx", "config.wrong_address", "The site is down!",
          lambda stack: inject.deploy_wrong_port(
              stack, "nginx/nginx.conf", "storefront", "tidy the upstream block")),
    Fault("wrong-address", "storefront", "config.wrong_address", "Is orders down?",
          lambda stack: inject.deploy_wrong_port(
              stack, "storefront/config.toml", "orders", "sync settings with staging")),
    Fault("wrong-address.inventory", "inventory", "config.wrong_address", "What is failing?",
          lambda stack: inject.deploy_wrong_port(
              stack, "inventory/config.toml", "postgres", "prepare for pgbouncer")),
    Fault("password-rotated", "inventory", "config.bad_credentials", "Product pages give errors.",
          lambda stack: inject.rotate_password(stack, "inventory"), accept=("postgres",)),
    Fault("password-rotated.orders", "orders", "config.bad_credentials", "What is going on?",
          lambda stack: inject.rotate_password(stack, "orders"), accept=("postgres",)),
    Fault("permission-denied", "orders", "config.permission_denied", "Why was I paged?",
          lambda stack: inject.change_volume_owner(stack, "orders")),
    Fault("permission-denied.mailer", "mailer", "config.permission_denied", "Is anything broken?",
          lambda stack: inject.change_volume_owner(stack, "mailer")),
    Fault("port-conflict", "inventory", "config.port_conflict", "What is wrong with the shop?",
          lambda stack: inject.occupy_port(stack, "inventory")),
    Fault("port-conflict.orders", "orders", "config.port_conflict", "Nobody can check out.",
          lambda stack: inject.occupy_port(stack, "orders")),
    Fault("traffic-surge", "nginx", "load.surge", "Users are seeing 503s. Why?",
          lambda stack: inject.add_traffic(stack, 16), accept=("storefront",)),
    Fault("nginx-down", "nginx", "process.down", "Nothing loads. What happened?",
          lambda stack: inject.stop_program(stack, "nginx", SIGKILL)),
    Fault("worker-stopped", "mailer", "process.down", "Confirmation emails are not arriving.",
          lambda stack: inject.stop_program(stack, "mailer", SIGTERM)),
    Fault("queue-backlog", "mailer", "load.queue_backlog", "Why are emails late?",
          inject.enqueue_campaign, accept=("emails",), accept_fault_types=("load.surge",)),
    Fault("postgres-down", "postgres", "process.down", "Everything is failing. Where do I look?",
          lambda stack: inject.stop_program(stack, "postgres", SIGINT)),
    Fault("table-lock", "postgres", "database.lock_contention", "Why is orders timing out?",
          lambda stack: inject.lock_table(stack, "orders")),
    Fault("table-lock.products", "postgres", "database.lock_contention", "What is wrong?",
          lambda stack: inject.lock_table(stack, "products")),
    Fault("dropped-index", "postgres", "database.slow_query", "Why is inventory slower?",
          lambda stack: inject.drop_index(stack, "stock_movements_sku_idx")),
    Fault("dropped-index.orders", "postgres", "database.slow_query", "Order history loads slowly.",
          lambda stack: inject.drop_index(stack, "orders_customer_idx")),
    Fault("connections-exhausted", "postgres", "database.connections_exhausted", "What broke?",
          inject.exhaust_connections),
    Fault("read-only", "postgres", "database.read_only", "Browsing works but buying does not.",
          inject.set_read_only),
    Fault("redis-down", "redis", "process.down", "Why is the error rate up?",
          lambda stack: inject.stop_program(stack, "redis", SIGKILL)),
    Fault("redis-full", "redis", "database.memory_full", "Adding to the cart fails. Why?",
          inject.fill_redis),
)}
# fmt: on
