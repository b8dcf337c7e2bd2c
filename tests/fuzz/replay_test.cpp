#include <catch2/catch.hpp>
#include <filesystem>

#include "base/file.hpp"
#include "targets.hpp"

TEST_CASE("every parser keeps its promises on its corpus, and takes just the files named good") {
  for (const auto& [name, target] : stillalive::fuzz::targets()) {
    int good = 0;
    for (const auto& file : std::filesystem::directory_iterator(std::filesystem::path(CORPUS_DIR) / name)) {
      INFO(file.path());
      const std::string input = stillalive::read_input(file.path(), 65536);
      const bool is_good = file.path().filename().string().starts_with("good-");
      CHECK(target(input) == is_good);
      good += is_good ? 1 : 0;
    }
    CHECK(good > 0);
  }
}
