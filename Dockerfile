# Temporal's SDK has a native core built for glibc, so Alpine will not do.
FROM node:22-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
RUN node scripts/build.mjs
RUN npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
# The SDK reads the system's certificates even for a connection without TLS.
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates \
  && rm -rf /var/lib/apt/lists/* \
  && ln -s /app/dist/cli/main.js /usr/local/bin/modelyard \
  && install -d -o node -g node /data
COPY --from=build /app/package.json /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
COPY docker/healthcheck.mjs /app/

USER node
WORKDIR /data
ENV MODELYARD_STATE_DIR=/data
EXPOSE 9464
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s CMD ["node", "/app/healthcheck.mjs"]
# Node is started directly, so that SIGTERM reaches it.
ENTRYPOINT ["node", "/app/dist/cli/main.js"]
CMD ["worker", "--listen", "0.0.0.0:9464"]
