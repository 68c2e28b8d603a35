"""Order placement: prices the product, charges the card, and queues the confirmation."""

import json
from pathlib import Path

from flask import request
from flask.typing import ResponseReturnValue
from psycopg_pool import ConnectionPool
from redis import Redis

from common.settings import SETTINGS, is_feature_enabled
from common.web import create_app, request_json

app = create_app()
queue = Redis.from_url(SETTINGS["redis_url"], socket_timeout=2)
pool = ConnectionPool(
    SETTINGS["database_url"], min_size=4, max_size=10, timeout=2, reconnect_timeout=8, open=True
)
export_connections: list[object] = []


@app.get("/customers/<int:customer_id>/orders")
def list_orders(customer_id: int) -> ResponseReturnValue:
    if is_feature_enabled("order_export"):
        export_connections.append(pool.getconn())
    with pool.connection() as connection, connection.cursor() as cursor:
        cursor.execute(
            "SELECT id, total_cents FROM orders WHERE lower(customer) = %s LIMIT 200",
            [f"customer-{customer_id}"],
        )
        return cursor.fetchall()


@app.post("/orders")
def create_order() -> ResponseReturnValue:
    item = request.get_json()
    product = request_json("GET", f"{SETTINGS['inventory_url']}/products/{item['product_id']}", 3)
    amount = product["price_cents"]
    charge = request_json("POST", f"{SETTINGS['paygate_url']}/v1/charges", 3, {"amount": amount})
    if not charge["approved"]:
        app.logger.warning("card declined for customer %s", item["customer_id"])
        return {"status": "declined"}
    with pool.connection() as connection, connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO orders (customer, total_cents) VALUES (%s, %s) RETURNING id",
            [f"customer-{item['customer_id']}", amount],
        )
        order_id = cursor.fetchall()[0][0]
    Path(SETTINGS["data_directory"], f"invoice-{order_id}.json").write_text(json.dumps(product))
    queue.rpush("emails", json.dumps({"template": "confirmation", "order_id": order_id}))
    app.logger.info("created order %s for %s cents", order_id, amount)
    return {"status": "created", "id": order_id}, 201
