# A node of a cluster; see docs/cluster.md. Add the toolchains and harnesses that your tasks need.
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /errand ./cmd/errand

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates git tini && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home errand && install -d -o errand -m 700 /var/lib/errand
COPY --from=build /errand /usr/local/bin/errand
USER errand
ENV ERRAND_HOME=/var/lib/errand
# The home is the node's identity, so it must outlast the container.
VOLUME /var/lib/errand
WORKDIR /home/errand
ENTRYPOINT ["tini", "--", "errand"]
CMD ["daemon", "run"]
