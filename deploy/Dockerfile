# From the top of the checkout: docker build -f deploy/Dockerfile -t ringside:0.1.0 .
FROM python:3.11-slim AS build
COPY . /src
RUN python -m venv /opt/ringside && /opt/ringside/bin/pip install --no-cache-dir -c /src/constraints.txt /src

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --home-dir /data --create-home ringside
COPY --from=build /opt/ringside /opt/ringside
ENV PATH=/opt/ringside/bin:$PATH PYTHONUNBUFFERED=1 RINGSIDE_HOME=/data
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["ringside", "serve", "--host", "0.0.0.0", "--port", "8000"]
