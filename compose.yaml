# RabbitMQ and PostgreSQL for development and tests, reachable from this machine only.
services:
  rabbitmq:
    image: rabbitmq:4.0
    hostname: rabbitmq # RabbitMQ files its data under the host's name.
    ports: ["127.0.0.1:5672:5672"]
    volumes: ["rabbitmq:/var/lib/rabbitmq"]
    healthcheck:
      test: ["CMD", "gosu", "rabbitmq", "rabbitmq-diagnostics", "-q", "check_port_connectivity"]
      interval: 5s
      retries: 20
  postgres:
    image: postgres:17
    environment:
      POSTGRES_DB: bundlehub
      POSTGRES_HOST_AUTH_METHOD: trust
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "postgres"]
      interval: 5s
      retries: 20
volumes:
  rabbitmq:
  postgres:
