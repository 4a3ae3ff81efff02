# Heddle's server, in an image that holds nothing else. See docs/deploying.md.
#
#   podman build --format docker -t heddle .
#   docker build -f Containerfile -t heddle .

FROM docker.io/library/golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/bin/heddle ./cmd/heddle \
    && mkdir -p /out/agent /out/tmp /owned/data \
    && chmod 1777 /out/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
COPY --from=build --chown=65532:65532 /owned/ /
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV HEDDLE_HOME=/data HOME=/data
VOLUME ["/data"]
# Mount the folder with agent.yaml here.
WORKDIR /agent
EXPOSE 5314
# SIGTERM lets the steps in flight finish, and SIGHUP reloads agent.yaml.
STOPSIGNAL SIGTERM
HEALTHCHECK --interval=10s --timeout=6s --start-period=30s CMD ["/bin/heddle", "health", "http://127.0.0.1:5314/readyz"]
ENTRYPOINT ["/bin/heddle", "--config", "/agent/agent.yaml"]
CMD ["serve", "--http", ":5314", "--reload-on-sighup"]
