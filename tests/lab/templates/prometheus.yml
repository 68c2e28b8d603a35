global:
  scrape_interval: @{scrape_seconds}s
  evaluation_interval: @{scrape_seconds}s
rule_files: [rules.yml]
alerting:
  alertmanagers:
    - static_configs: [{targets: ["127.0.0.1:@{alertmanager_port}"]}]
scrape_configs:
  - job_name: storefront
    static_configs: [{targets: ["@{storefront_host}:@{storefront_port}"]}]
  - job_name: inventory
    static_configs: [{targets: ["@{inventory_host}:@{inventory_port}"]}]
  - job_name: orders
    static_configs: [{targets: ["@{orders_host}:@{orders_port}"]}]
  - job_name: mailer
    static_configs: [{targets: ["@{mailer_host}:@{mailer_port}"]}]
  - job_name: postgres
    static_configs: [{targets: ["@{postgres_host}:@{postgres_exporter_port}"]}]
  - job_name: redis
    static_configs: [{targets: ["@{redis_host}:@{redis_exporter_port}"]}]
  - job_name: nginx
    static_configs: [{targets: ["127.0.0.1:@{nginx_exporter_port}"]}]
  - job_name: node
    static_configs: [{targets: ["127.0.0.1:@{node_exporter_port}"]}]
  - job_name: prometheus
    static_configs: [{targets: ["127.0.0.1:@{prometheus_port}"]}]
  - job_name: blackbox
    metrics_path: /probe
    params: {module: [http_2xx]}
    static_configs: [{targets: ["http://shop.example:@{nginx_port}/"]}]
    relabel_configs:
      - {source_labels: [__address__], target_label: __param_target}
      - {source_labels: [__param_target], target_label: instance}
      - {target_label: __address__, replacement: "127.0.0.1:@{blackbox_exporter_port}"}
