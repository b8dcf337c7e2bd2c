import json
import tarfile

from tests.cluster import shop
from tests.cluster.kube import SIDECAR, SIDECAR_PORT
from tests.harness.certificates import self_signed
from tests.harness.sidecar import run_command
from tests.harness.web import fetch

TLS_AND_GRPC_SERVERS = """
const { KEY: key, CERT: cert } = process.env;
require("https").createServer({ key, cert }, (_, answer) => answer.end()).listen(3000);
require("http2").createServer((request, answer) => request.resume().on("end", () => {
  answer.writeHead(200, { "content-type": "application/grpc" });
  answer.addTrailers({ "grpc-status": "0" });
  answer.end(Buffer.from("00000000020801", "hex")); // SERVING
})).listen(3001);
"""


def test_the_image_is_small_labelled_and_not_root(results, measured):
    with tarfile.open(results / "image.tar") as archive:
        (manifest,) = json.load(archive.extractfile("manifest.json"))
        config = json.load(archive.extractfile(manifest["Config"]))["config"]
        size = 0
        for name in manifest["Layers"]:
            with tarfile.open(fileobj=archive.extractfile(name)) as layer:
                size += sum(512 + member.size for member in layer)
    measured(f"image: {size / 1e6:.1f} MB unpacked")
    assert size <= 20_000_000
    assert (config["User"], config["Entrypoint"]) == ("65532:65532", ["/stillalive"])
    assert config["Labels"]["org.opencontainers.image.version"] in run_command("--version").stdout.split()


def test_the_image_queries_postgresql_by_name_over_tls_and_explains_itself(namespace):
    (pod,) = shop.start(
        namespace,
        *shop.inject(
            shop.deployment(1, shop.QUICK_PROBE | {"failureThreshold": 30}),
            "--database-secret=database:url",
            PGSSLMODE="require",
            STILLALIVE_READINESS_ON_DATABASE_OUTAGE="unready",
        ),
    )
    namespace.wait_until(
        lambda: "stillalive_database_up 1\n" in fetch(SIDECAR_PORT, "/metrics", pod.ip).text, "a query"
    )
    status = namespace.kubectl("exec", pod.name, "-c", SIDECAR, "--", "stillalive", "status")
    assert f"http://{pod.ip}:3000/api/health/live" in status
    namespace.kubectl("exec", pod.name, "-c", SIDECAR, "--", "/stillalive", "probe", "livez")


def test_the_image_speaks_https_and_grpc(namespace, tmp_path):
    certificate, key = self_signed(tmp_path)
    for name, handler in {
        "https": {"httpGet": {"scheme": "HTTPS", "port": 3000}},
        "grpc": {"grpc": {"port": 3001}},
    }.items():
        workload = shop.deployment(1, KEY=key.read_text(), CERT=certificate.read_text())
        workload["metadata"]["name"] = name
        probe = handler | shop.QUICK_PROBE
        shop.container(workload).update(
            args=["-e", TLS_AND_GRPC_SERVERS], readinessProbe=probe, livenessProbe=dict(probe)
        )
        namespace.apply(*shop.surroundings(), *shop.inject(workload))
    for pod in namespace.wait_for_ready(2):
        assert pod.status()["app_url"].startswith(pod.name.split("-")[0] + "://")
