# PostgreSQL and two nodes that serve the pool "default"; see docs/cluster.md.
#   export DATABASE_PASSWORD=$(openssl rand -hex 16)
#   docker compose -f deploy/compose.yaml up --build
# This machine joins with database_url = "postgres://errand:PASSWORD@127.0.0.1/errand".
name: errand

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: errand
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?set it to letters and digits}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=errand]
      interval: 2s
      retries: 30

  node:
    build: ..
    restart: unless-stopped
    scale: 2
    depends_on:
      database: { condition: service_healthy }
    # A pool's tasks use their node's keys.
    environment: [ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY, OPENROUTER_API_KEY]
    configs:
      - { source: settings, target: /var/lib/errand/config.toml }

configs:
  settings:
    content: |
      [cluster]
      database_url = "postgres://errand:${DATABASE_PASSWORD}@database/errand"
      pools = ["default"]

volumes:
  database:
