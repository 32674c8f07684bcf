"""Every error, as application/problem+json."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import redis
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fityard.errors import FityardError, Overloaded, TimedOut, quoted
from fityard.logs import request_id
from fityard.schemas.base import Problem, invalid
from fityard.schemas.jobs import Job
from fityard.schemas.sweeps import Sweep
from fityard.store.files.folder import NO_ROOM
from fityard.store.redis.connection import REFUSALS, is_full, is_outage
from fityard.store.redis.requirements import ACL_RULE

MEDIA_TYPE = "application/problem+json"


def problem(
    status: int, code: str, detail: str, headers: Mapping[str, str] | None = None
) -> Response:
    """Return an error's reply, with the headers that its status calls for."""
    body = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    response = Response(body.model_dump_json(), status, headers, MEDIA_TYPE)
    if status in (429, 503):
        response.headers["Retry-After"] = "1"
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def rejection(document: bytes, shown: bytes, kind: type[Job | Sweep] = Job) -> Response | None:
    """Answer `require=pass` for a job or sweep that has not passed, with it as it is `shown`."""
    if (objection := kind.model_validate_json(document).objection()) is None:
        return None
    head = Problem(title="Conflict", status=409, **objection.model_dump()).model_dump_json()
    body = b'%b,"%b":%b}' % (head[:-1].encode(), kind.__name__.lower().encode(), shown)
    return Response(body, 409, media_type=MEDIA_TYPE)


def documented(*statuses: int, schema: str = "Problem") -> dict[int | str, dict[str, Any]]:
    """Describe a route's errors for the OpenAPI document."""
    content = {MEDIA_TYPE: {"schema": {"$ref": f"#/components/schemas/{schema}"}}}
    return {
        status: {"description": HTTPStatus(status).phrase, "content": content}
        for status in statuses
    }


async def reply_to(request: Request, error: Exception) -> Response:
    """Turn an expected error into its reply, and raise any other again."""
    if isinstance(error, RequestValidationError):
        error = invalid(list(error.errors()))
    match error:
        case Overloaded() | TimedOut():
            return problem(error.status, error.code, error.detail, {"Connection": "close"})
        case FityardError():
            return problem(error.status, error.code, error.detail)
        case HTTPException(status_code=404):
            path = quoted(request.url.path)
            return problem(404, "no_such_route", f"There is no route {path}. See /docs.")
        case HTTPException(status_code=405):
            detail = f"{quoted(request.url.path)} does not take {request.method}. See /docs."
            return problem(405, "method_not_allowed", detail, error.headers)
        case HTTPException():
            return problem(error.status_code, "bad_request", error.detail, error.headers)
        case ClientDisconnect():
            return problem(400, "upload_cut_short", "The body ended early. Send it again.")
        case _ if is_full(error):
            detail = "Redis is out of memory or disk. Delete old jobs and models, or give it room."
            return problem(507, "no_room", detail)
        case OSError() if error.errno in NO_ROOM:
            detail = "The data folder's disk is full. Delete old datasets, or give it more room."
            return problem(507, "no_room", detail)
        case redis.AuthenticationError():
            detail = "Redis refuses the password. Correct the service's FITYARD_REDIS_URL."
            return problem(503, "redis_unavailable", detail)
        case _ if is_outage(error):
            detail = "Redis does not answer, or is not the primary. Try again shortly."
            return problem(503, "redis_unavailable", detail)
        case _ if isinstance(error, REFUSALS):
            detail = f"Redis refuses the service. It must be no cluster, and allow: {ACL_RULE}"
            return problem(503, "redis_unsuitable", detail)
    raise error


async def _internal_error(request: Request, error: Exception) -> Response:
    name = request_id.get() or ""
    detail = f"The service failed. Its log has the traceback, under the request id {name}."
    return problem(500, "internal_error", detail, {"X-Request-ID": name})


def install(app: FastAPI) -> None:
    """Make `app` answer every exception with a problem document."""
    expected = (FityardError, RequestValidationError, HTTPException, ClientDisconnect)
    for kind in (*expected, redis.RedisError, OSError):
        app.add_exception_handler(kind, reply_to)
    app.add_exception_handler(Exception, _internal_error)
