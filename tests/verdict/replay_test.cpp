#include <zlib.h>

#include <filesystem>
#include <sstream>

#include "base/json.hpp"
#include "scene.hpp"

// Replays what `run --record` saw of real servers; `scripts/matrix` makes the recordings.
namespace stillalive {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

std::string unzip(const std::filesystem::path& path) {
  gzFile file = gzopen(path.c_str(), "rb");
  std::string text;
  std::array<char, 65536> buffer{};
  for (int size = 0; (size = gzread(file, buffer.data(), buffer.size())) > 0;)
    text.append(buffer.data(), static_cast<size_t>(size));
  gzclose(file);
  return text;
}

microseconds micro(const Json& value) { return microseconds(value.get<int64_t>()); }

std::vector<Socket> read_sockets(const Json& rows) {
  std::vector<Socket> sockets;
  for (const Json& row : rows) {
    sockets.push_back({row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7], row[8],
                       milliseconds(row[9].get<int64_t>()), milliseconds(row[10].get<int64_t>()),
                       milliseconds(row[11].get<int64_t>())});
  }
  return sockets;
}

Observation read_observation(const Json& line) {
  Observation seen{.canary_answered = line.contains("canary_answered")};
  if (line.contains("listeners"))
    seen.listeners = Listeners{line["listeners"][0], line["listeners"][1], line["listeners"][2]};
  if (line.contains("open")) {
    seen.sockets = SocketSample{read_sockets(line["open"]), std::nullopt, line["queue"][0], line["queue"][1],
                                line["queue"][2]};
    if (line.contains("closed")) seen.sockets->closed = read_sockets(line["closed"]);
  }
  if (line.contains("answer"))
    seen.answer = Answer{line["answer"][0], line["answer"][1], micro(line["answer"][2])};
  if (line.contains("waited")) seen.waited = micro(line["waited"]);
  if (line.contains("database")) seen.database = line["database"];
  return seen;
}

TEST_CASE("recordings of real servers get the right verdict") {
  int replayed = 0;
  for (const auto& file : std::filesystem::directory_iterator(SOURCE_DIR "/tests/verdict/recordings")) {
    const std::string name = file.path().filename();
    std::istringstream lines(unzip(file));
    std::string text;
    std::getline(lines, text);
    const Json first = Json::parse(text);
    const Limits limits{.hung_after = micro(first["hung_after"]),
                        .stuck_after = micro(first["stuck_after"]),
                        .start_within = micro(first["start_within"]),
                        .budget = micro(first["budget"])};
    Liveness rule;
    bool died = false;
    while (std::getline(lines, text)) {
      const Json line = Json::parse(text);
      died = rule.step(read_observation(line), limits, Time(micro(line["at"]))).state == State::dead || died;
    }
    INFO(name);
    CHECK(died == name.ends_with(".dies.jsonl.gz"));
    ++replayed;
  }
  CHECK(replayed >= 30);
}

}  // namespace
}  // namespace stillalive
