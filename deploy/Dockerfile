# From the repository's root: docker build -f deploy/Dockerfile -t simrun .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o simrun ./cmd/simrun

FROM scratch
COPY --from=build /src/simrun /simrun
USER 65534:65534
ENTRYPOINT ["/simrun"]
