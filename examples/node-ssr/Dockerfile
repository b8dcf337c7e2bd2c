# docker build -t node-ssr:example examples/node-ssr
ARG BASE=node:20-slim
FROM ${BASE}
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --omit=dev --ignore-scripts
COPY *.js ./
ENV NODE_ENV=production
USER 1000
ENTRYPOINT ["node", "server.js"]
