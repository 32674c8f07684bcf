"""The most that FastAPI can serve here: `python -m benchmarks.empty_route` prints its URL."""

import uvicorn
from fastapi import FastAPI

from fityard.local.listener import bind, url_of
from fityard.settings import Settings

app = FastAPI()


@app.get("/")
async def nothing() -> None:
    return None


if __name__ == "__main__":
    listener = bind("127.0.0.1", 0, Settings())
    print(url_of(listener), flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])
