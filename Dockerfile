FROM python:3.15-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/turnlight \
    && /opt/turnlight/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.15-slim
COPY --from=build /opt/turnlight /opt/turnlight
RUN useradd --uid 10001 --user-group --home-dir /data turnlight \
    && install --directory --owner turnlight --group turnlight --mode 700 /data
ENV PATH=/opt/turnlight/bin:$PATH TURNLIGHT_HOME=/data
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["turnlight"]
CMD ["serve", "--host", "0.0.0.0"]
