ARG BASE=python:3.13-slim
FROM ${BASE}

WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY app app
COPY workers workers
RUN python3 -m venv /opt/fityard \
    && /opt/fityard/bin/pip install --no-cache-dir --constraint constraints.txt . \
    && useradd --system --create-home fityard \
    && install -d -o fityard /data

USER fityard
WORKDIR /data
# Kernels are compiled for the CPU that runs them, so their cache lives with the data.
ENV PATH=/opt/fityard/bin:$PATH FITYARD_DATA_DIR=/data NUMBA_CACHE_DIR=/data/kernels
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["fityard"]
CMD ["serve", "--host", "0.0.0.0"]
