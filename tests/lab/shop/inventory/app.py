"""Products and stock levels. Opens one PostgreSQL connection per request."""

from typing import Any

import psycopg
from flask.typing import ResponseReturnValue
from psycopg.rows import dict_row

from common.settings import SETTINGS
from common.web import create_app

app = create_app()


def fetch_rows(query: str, *parameters: object) -> list[dict[str, Any]]:
    with psycopg.connect(SETTINGS["database_url"], row_factory=dict_row) as connection:
        return connection.cursor().execute(query, parameters).fetchall()


@app.get("/products")
def list_products() -> ResponseReturnValue:
    return fetch_rows("SELECT id, name, price_cents FROM products ORDER BY id LIMIT 20")


@app.get("/products/<int:product_id>")
def get_product(product_id: int) -> ResponseReturnValue:
    product = fetch_rows(
        "SELECT id, name, price_cents, (SELECT sum(quantity) FROM stock_movements"
        " WHERE lower(sku) = %s) AS stock FROM products WHERE id = %s",
        f"sku-{product_id}",
        product_id,
    )[0]
    if product["stock"] < 150:
        app.logger.warning("low stock for product %s: %s left", product_id, product["stock"])
    return product
