"""A loopback reverse proxy in front of the real Label Studio."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

_HOP_HEADERS = ("connection", "content-length", "content-encoding", "transfer-encoding")


class _Handler(BaseHTTPRequestHandler):
    def forward_request(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path.startswith(f"{proxy.prefix}/"):
            url = proxy.upstream_url + self.path.removeprefix(proxy.prefix)
            request = httpx.Request(self.command, url, headers=self.headers.items(), content=body)
            response = proxy.intercept(request, proxy.client.send)
        else:
            response = httpx.Response(404)
        self.send_response_only(response.status_code)
        for name, value in response.headers.multi_items():
            if name not in _HOP_HEADERS:
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(response.content)))
        self.end_headers()
        self.wfile.write(response.content)

    do_GET = do_POST = do_PATCH = do_DELETE = forward_request


@contextmanager
def run_proxy(upstream_url=None, prefix="", intercept=lambda request, send: send(request)):
    """Serve `upstream_url` below `prefix`, and 404 elsewhere. `intercept(request, send)` returns each response."""
    limits = httpx.Limits(max_keepalive_connections=0)
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as proxy,
        httpx.Client(trust_env=False, timeout=60, limits=limits) as proxy.client,
    ):
        proxy.upstream_url, proxy.prefix, proxy.intercept = upstream_url, prefix, intercept
        proxy.url = f"http://127.0.0.1:{proxy.server_port}{prefix}"
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


def is_task_import(request):
    return request.url.path.endswith("/import") and "commit_to_project" not in request.url.params


class BackgroundImports:
    """An interceptor that reports imports as the Enterprise edition does: a job id, and then the job's status."""

    def __init__(self, error=None):
        self.error = error
        self.jobs = []

    def __call__(self, request, send):
        if "/imports/" in request.url.path:
            return httpx.Response(200, json=next(self.jobs[int(request.url.path.split("/")[-2])]))
        response = send(request)
        if not request.url.path.endswith("/import"):
            return response
        outcome = {"status": "failed", "error": self.error} if self.error else {"status": "completed"}
        self.jobs.append(iter([{"status": "in_progress"}, json.loads(response.content) | outcome]))
        return httpx.Response(201, json={"import": len(self.jobs) - 1})
