// The standalone server is the one that Next.js's own Dockerfile runs.
export default { output: "standalone", outputFileTracingRoot: import.meta.dirname };
