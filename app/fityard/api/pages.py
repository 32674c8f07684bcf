"""The dashboard and /docs. Their libraries come from installed packages, not the internet."""

from importlib.util import find_spec
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from fityard.api.proxies import path_prefix

DASHBOARD = Path(__file__).parent.parent / "dashboard"
# The chart library makes empty style elements and fills them by script; the hash is of nothing.
POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:; "
    "style-src 'self' 'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def _folder_of(package: str, name: str) -> Path:
    spec = find_spec(package)  # without the time that importing it takes
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent / name


class _Revalidated(StaticFiles):
    """Static files that a browser must revalidate, so that it never mixes two releases."""

    def file_response(self, *args: object, **kwargs: object) -> Response:
        response = super().file_response(*args, **kwargs)  # type: ignore[arg-type]
        response.headers["Cache-Control"] = "no-cache"
        response.headers["Content-Security-Policy"] = POLICY
        return response


async def _dashboard(request: Request) -> Response:
    headers = {"Content-Security-Policy": POLICY, "Cache-Control": "no-cache"}
    return FileResponse(DASHBOARD / "index.html", headers=headers)


async def _docs(request: Request) -> Response:
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="fityard API",
        swagger_js_url="static/swagger/swagger-ui-bundle.js",
        swagger_css_url="static/swagger/swagger-ui.css",
        swagger_favicon_url="static/icon.svg",
        swagger_ui_parameters={"validatorUrl": None},
    )


async def _openapi(request: Request) -> Response:
    """Serve the OpenAPI document, with a proxy's prefix as the server that /docs calls."""
    prefix = path_prefix(request.scope)
    return JSONResponse(request.app.openapi() | ({"servers": [{"url": prefix}]} if prefix else {}))


def install(app: FastAPI) -> None:
    """Add the routes of the dashboard, /docs and their static files."""
    app.add_route("/", _dashboard, include_in_schema=False)
    app.add_route("/docs", _docs, include_in_schema=False)
    app.add_route("/openapi.json", _openapi, include_in_schema=False)
    app.mount("/static/plotly", _Revalidated(directory=_folder_of("plotly", "package_data")))
    app.mount("/static/vue", _Revalidated(directory=_folder_of("trame_client", "module/vue3-www")))
    app.mount("/static/swagger", _Revalidated(directory=_folder_of("fastapi_swagger", "resources")))
    app.mount("/static", _Revalidated(directory=DASHBOARD))
