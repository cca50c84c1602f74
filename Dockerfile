# One image for both roles: `docker run IMAGE api` or `docker run IMAGE worker`, with DATABASE_URL, TEMPORAL_ADDRESS
# and HOLDFAST_API_KEY set, and the same volume at /data.
FROM node:22-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
# tini reaps the jobs that outlive a command. Add the toolchains that your tasks need to this line.
RUN apt-get update \
  && apt-get install -y --no-install-recommends bubblewrap ca-certificates curl git python3 slirp4netns tini \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o node -g node -m 700 /data
WORKDIR /app
COPY --from=build /app/package.json /app/temporal-dev.yml ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
ENV NODE_ENV=production HOLDFAST_DATA=/data HOLDFAST_HOST=0.0.0.0
USER node
VOLUME /data
EXPOSE 7700
ENTRYPOINT ["tini", "--", "node", "/app/dist/cli.js"]
CMD ["api"]
