FROM golang:1.27-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /roost ./cmd/roost

FROM debian:trixie-slim
# The sandbox's commands and apps use the image's programs. docs/operations/install.md says what bubblewrap needs of the container.
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      bubblewrap ca-certificates curl nodejs python3 tesseract-ocr tesseract-ocr-eng tini \
      libreoffice-calc-nogui libreoffice-impress-nogui libreoffice-writer-nogui \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --create-home roost \
 && install -d -o roost -g roost -m 0700 /data /cache
COPY --from=build /roost /usr/local/bin/roost
USER roost
ENV ROOST_DATA=/data ROOST_CACHE=/cache ROOST_LISTEN=0.0.0.0:8787
VOLUME /data /cache
EXPOSE 8787
HEALTHCHECK CMD ["curl", "-fsS", "http://127.0.0.1:8787/healthz"]
ENTRYPOINT ["tini", "--", "roost"]
CMD ["serve"]
