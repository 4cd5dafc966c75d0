# Untested: no Docker engine has built this. See docs/install.md.
FROM node:22-slim AS ui
WORKDIR /src/web
COPY web/package.json web/package-lock.json ./
RUN npm ci
COPY web ./
RUN npm run build

FROM golang:1.26 AS build
WORKDIR /src
COPY . .
COPY --from=ui /src/web/static/app web/static/app
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    make --assume-old no-ui build

FROM alpine:3.22
RUN adduser -D -H -u 4242 halite && install -d -m 700 -o halite -g halite /var/lib/halite
COPY --from=build /src/halite /usr/local/bin/halite
USER 4242:4242
WORKDIR /var/lib/halite
VOLUME /var/lib/halite
# That is beyond loopback, so the server starts only with --auth-file or --allow-anonymous.
ENV HALITE_DATA_DIR=/var/lib/halite HALITE_LISTEN=0.0.0.0:4242
EXPOSE 4242
ENTRYPOINT ["halite"]
CMD ["serve"]
