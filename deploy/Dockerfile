# From the repository's root: docker build -f deploy/Dockerfile -t rowrelay .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=unknown
RUN make build VERSION="$VERSION" && mkdir -p /empty/var/lib/rowrelay /empty/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=10001:10001 /empty/ /
COPY --from=build /src/bin/rowrelay /usr/bin/rowrelay
USER 10001:10001
ENV PATH=/usr/bin XDG_STATE_HOME=/var/lib
VOLUME /var/lib/rowrelay
EXPOSE 8083 7300
ENTRYPOINT ["rowrelay"]
CMD ["run", "--listen", "0.0.0.0:8083"]
