"""The HTTP interface, as a FastAPI application that `app` assembles and `server` runs.

A request first passes middleware, which logs it (`request_log`), allows for a reverse proxy
(`proxies`) and checks its origin (`origins`) or its token (`access`, with `callers` and `roles`).
It then reaches a route in the module of its resource, such as `datasets`, `jobs` or `keys`.

A route only translates. It reads the query (`queries`) and the body (`bodies`), calls a service or
the store through the `context`, and returns a document from `schemas`. It raises the errors of
`fityard.errors`, which `problems` turns into replies. A route's docstring is published, as its
description in the OpenAPI document.
"""
