# Targets: cpu (the default), cuda and spark. BASE is any Debian with Python 3.11 or newer.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY app app
COPY workers workers
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python3 -m venv /opt/fityard && /opt/fityard/bin/pip install -c constraints.txt .

FROM build AS build-cuda
# For a driver older than 580: --build-arg CUDA=cuda12
ARG CUDA=cuda
RUN /opt/fityard/bin/pip install -c constraints.txt ".[${CUDA}]"

FROM build AS build-spark
RUN /opt/fityard/bin/pip install -c constraints.txt '.[spark]'

FROM ${BASE} AS runtime
# Redis is for `serve`, which runs everything in one container.
RUN apt-get update \
    && apt-get install -y --no-install-recommends redis-server \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home fityard \
    && install -d -o fityard -g fityard /data
# Kernels are compiled for the CPU that runs them, so their cache lives with the data.
ENV PATH=/opt/fityard/bin:$PATH FITYARD_DATA_DIR=/data NUMBA_CACHE_DIR=/data/kernels
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD ["python", "-c", "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["fityard"]
CMD ["serve", "--host", "0.0.0.0"]

FROM runtime AS cuda
COPY --from=build-cuda /opt/fityard /opt/fityard
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001

FROM runtime AS spark
RUN apt-get update \
    && apt-get install -y --no-install-recommends default-jre-headless procps \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build-spark /opt/fityard /opt/fityard
USER 10001

FROM runtime AS cpu
COPY --from=build /opt/fityard /opt/fityard
USER 10001
