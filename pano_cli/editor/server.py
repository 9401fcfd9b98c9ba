"""The local web server. It answers only on loopback, under a secret address, and only to its own page."""

import json
import secrets
import socket
import threading
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from pano_cli.editor.desk import Desk
from pano_cli.errors import PanoError, cause

HEADERS = {
    "Cache-Control": "no-store",  # or the browser would keep copies of the pictures
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class AsciiJson(JSONResponse):
    def render(self, content: object) -> bytes:
        return json.dumps(content).encode()  # a file's name need not be valid Unicode


class Server:
    def __init__(self, desk: Desk, port: int) -> None:
        self.desk, self.socket = desk, socket.create_server(("127.0.0.1", port))
        self.host, self.token = f"127.0.0.1:{self.socket.getsockname()[1]}", secrets.token_urlsafe(24)
        self.address = f"http://{self.host}/{self.token}/"
        # Other users can read a browser's command line, so it is given an address that works only once.
        self.tickets = [secrets.token_urlsafe(24)]
        self.ticket_address = f"http://{self.host}/{self.tickets[0]}"

    def start(self) -> threading.Thread:
        routes = [
            Route("/act", self._act, methods=["POST"]),
            Route("/view/{layer}", self._view),
            Route("/progress", lambda request: AsciiJson(self.desk.progress)),
            Mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True)),
        ]
        app = Starlette(
            routes=[Mount(f"/{self.token}", routes=routes)],
            middleware=[Middleware(BaseHTTPMiddleware, dispatch=self._guard)],
            exception_handlers=dict.fromkeys((PanoError, KeyError, ValueError), _refusal),
        )
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off", ws="none", proxy_headers=False))
        thread = threading.Thread(target=server.run, args=([self.socket],), daemon=True)
        thread.start()
        return thread

    async def _guard(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        given, own = request.scope["path"].strip("/").split("/")[0].encode(), f"http://{self.host}"
        is_local = request.headers.get("host") == self.host and request.headers.get("origin", own) == own
        response: Response
        if is_local and secrets.compare_digest(given, self.token.encode()):
            response = await call_next(request)
        elif is_local and self.tickets and secrets.compare_digest(given, self.tickets[0].encode()):
            self.tickets.clear()
            response = RedirectResponse(self.address)
        else:
            response = PlainTextResponse("Open the address that pano edit printed.", 403)
        response.headers.update(HEADERS)
        return response

    async def _act(self, request: Request) -> Response:
        return AsciiJson(await run_in_threadpool(self.desk.act, await request.json()))

    def _view(self, request: Request) -> Response:
        layer = request.path_params["layer"]
        kind = "image/png" if layer == "mask" else "image/jpeg"
        return Response(self.desk.view(layer, dict(request.query_params)), media_type=kind)


def _refusal(request: Request, error: Exception) -> Response:
    return PlainTextResponse(cause(error), 400)
