"""Sends open-loop Poisson traffic to loopback. Usage: PORT REQUESTS_PER_SECOND SEED.

Prints the end time, status and duration of each request. The status is 0 with no response.
"""

import http.client
import json
import random
import sys
import threading
import time
from contextlib import closing

MAX_CONCURRENT_REQUESTS = 40
HEADERS = {
    "Host": "shop.example",
    "Content-Type": "application/json",
    "User-Agent": "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
}


def send_request(port: int, path: str, body: str | None) -> None:
    start_time = time.time()
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
            connection.request("POST" if body else "GET", path, body, HEADERS)
            response = connection.getresponse()
            response.read()
            status = response.status
    except (OSError, http.client.HTTPException):
        status = 0
    end_time = time.time()
    sys.stdout.write(f"{end_time:.3f} {status} {end_time - start_time:.3f}\n")
    sys.stdout.flush()


def generate_load(port: int, requests_per_second: float, generator: random.Random) -> None:
    while True:
        product_id, customer_id = generator.randint(1, 5000), generator.randint(1, 60000)
        item = json.dumps({"product_id": product_id, "customer_id": customer_id})
        weights: dict[tuple[str, str | None], int] = {
            ("/", None): 18,
            (f"/products/{product_id}", None): 25,
            ("/cart", item): 15,
            (f"/account/{customer_id}/orders", None): 17,
            ("/checkout", item): 22,
            (f"/products/{product_id + 5000}", None): 2,
            ("/favicon.ico", None): 1,
        }
        [(path, body)] = generator.choices(list(weights), list(weights.values()))
        if threading.active_count() <= MAX_CONCURRENT_REQUESTS:
            threading.Thread(target=send_request, args=(port, path, body)).start()
        time.sleep(generator.expovariate(requests_per_second))


if __name__ == "__main__":
    generate_load(int(sys.argv[1]), float(sys.argv[2]), random.Random(sys.argv[3]))
