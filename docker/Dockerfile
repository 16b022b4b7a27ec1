# Build from the repository's root: docker build -f docker/Dockerfile -t lagcast .
FROM python:3.11-bookworm AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY core core
COPY service service
COPY clients/python/lagcast_client clients/python/lagcast_client
RUN python -m venv --without-pip /opt/lagcast \
    && pip --python /opt/lagcast/bin/python install --no-cache-dir .

FROM python:3.11-slim-bookworm
COPY --from=build /opt/lagcast /opt/lagcast
RUN useradd --uid 10001 --home-dir /data --create-home lagcast
USER 10001
WORKDIR /data
VOLUME /data
ENV PATH=/opt/lagcast/bin:$PATH \
    LAGCAST_HOST=0.0.0.0 \
    LAGCAST_PORT=8000
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['LAGCAST_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["lagcast"]
CMD ["serve"]
