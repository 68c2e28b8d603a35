"""The public API: product pages, carts in Redis, and checkout."""

from flask import abort, request
from flask.typing import ResponseReturnValue
from redis import Redis

from common.settings import SETTINGS
from common.web import create_app, request_json

app = create_app()
carts = Redis.from_url(SETTINGS["redis_url"], socket_timeout=2)


@app.get("/")
def list_products() -> ResponseReturnValue:
    return {"products": request_json("GET", f"{SETTINGS['inventory_url']}/products", 3)}


@app.get("/products/<int:product_id>")
def get_product(product_id: int) -> ResponseReturnValue:
    if product_id > 5000:
        abort(404)
    url = f"{SETTINGS['inventory_url']}/products/{product_id}"
    return {"product": request_json("GET", url, 3)}


@app.post("/cart")
def update_cart() -> ResponseReturnValue:
    item = request.get_json()
    carts.set(f"cart:{item['customer_id']}", item["product_id"], ex=1800)
    return {"status": "saved"}


@app.get("/account/<int:customer_id>/orders")
def list_orders(customer_id: int) -> ResponseReturnValue:
    url = f"{SETTINGS['orders_url']}/customers/{customer_id}/orders"
    return {"orders": request_json("GET", url, 5)}


@app.post("/checkout")
def submit_checkout() -> ResponseReturnValue:
    order = request_json("POST", f"{SETTINGS['orders_url']}/orders", 5, request.get_json())
    if order["status"] == "declined":
        return {"error": "card declined"}, 402
    app.logger.info("checkout complete for order %s", order["id"])
    return {"order": order}, 201
