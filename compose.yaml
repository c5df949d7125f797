# PostgreSQL, a web process and two workers. docs/deployment.md says what goes in .env.
name: turnlight

x-turnlight: &turnlight
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 45s
  env_file: .env
  environment:
    DATABASE_URL: postgres://turnlight:${POSTGRES_PASSWORD:?set it in .env}@database/turnlight
    TURNLIGHT_SECRET_KEY: ${TURNLIGHT_SECRET_KEY:?set it in .env}
    TURNLIGHT_ENCRYPTION_KEYS: ${TURNLIGHT_ENCRYPTION_KEYS:?set it in .env}
  depends_on:
    database:
      condition: service_healthy

services:
  web:
    <<: *turnlight
    command: serve --host 0.0.0.0 --no-worker
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *turnlight
    command: worker
    healthcheck:
      disable: true
    deploy:
      replicas: 2

  database:
    image: postgres:15
    restart: unless-stopped
    command: postgres -c shared_buffers=512MB -c max_connections=200
    shm_size: 256mb
    environment:
      POSTGRES_USER: turnlight
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens on its socket alone.
      test: pg_isready --host 127.0.0.1 --username turnlight
      interval: 2s
      retries: 30

volumes:
  database:
