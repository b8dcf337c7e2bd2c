#include <cstdio>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "commands/commands.hpp"
#include "edit/diff.hpp"
#include "edit/replace.hpp"
#include "inject/rewrite.hpp"

namespace stillalive {
namespace {

struct File {
  std::string path;
  yaml::File yaml_file;
  manifest::Rewrite rewrite;

  std::vector<std::string_view> result() const {
    return manifest::edited_pieces(yaml_file.text, rewrite.edits, 0, yaml_file.text.size());
  }

  // In the file's original encoding.
  void write_result(const manifest::Sink& write) const {
    if (yaml_file.byte_order_mark) write(yaml::encode(utf8_mark, yaml_file.encoding));
    for (const auto piece : result()) write(yaml::encode(piece, yaml_file.encoding));
  }
};

void require(bool holds, std::string_view problem) {
  if (!holds) throw InputError(std::string(problem));
}

manifest::InjectOptions read_options(const Arguments& arguments) {
  manifest::InjectOptions options{.remove = arguments.has("--remove"),
                                  .observe = arguments.has("--observe"),
                                  .peers = arguments.has("--peers"),
                                  .plain_container = arguments.has("--plain-container"),
                                  .add_liveness = arguments.has("--add-liveness"),
                                  .shed = arguments.has("--shed")};
  for (const auto& [name, values] : arguments.options) {
    if (name == "--container") options.containers.insert(values.begin(), values.end());
    const bool suits_removal =
        name == "--remove" || name == "--container" || name == "--in-place" || name == "--diff";
    require(!options.remove || suits_removal, name + " has no effect with --remove; leave it out");
  }
  if (const auto image = arguments.value("--image")) options.image = manifest::checked_image(*image);
  if (const auto secret = arguments.value("--pull-secret"))
    options.pull_secret = manifest::checked_pull_secret(*secret);
  if (const auto port = arguments.value("--port")) {
    options.port = parse_number<uint16_t>(*port);
    require(options.port >= 1024,
            "--port: not a port that an unprivileged process may use; write a number from 1024 to 65535");
  }
  if (const auto process = arguments.value("--process")) {
    require(!trim(*process).empty() && !has_control_character(*process),
            "--process: write text from the app's command line, on one line");
    options.process = *process;
  }
  if (const auto secret = arguments.value("--database-secret")) {
    std::string_view key = *secret;
    options.secret_name = take_until(key, ':');
    options.secret_key = key;
    require(!options.secret_name.empty() && !key.empty() && is_made_of(options.secret_name, ".-") &&
                is_made_of(key, "._-"),
            "--database-secret: write NAME:KEY, a Secret and its key that holds the connection string");
  }
  if (arguments.has("--set")) manifest::add_overrides(options, arguments.options.at("--set"));
  if (const auto runtime = arguments.value("--stacks")) {
    require(std::ranges::count(std::array{"jvm", "go", "python", "node", "off"}, *runtime) > 0,
            "--stacks: write jvm, go, python, node or off");
    require(options.settings.try_emplace("liveness.stacks", 1, *runtime).second,
            "--set: liveness.stacks and --stacks set the same thing; write one");
  }
  require(!arguments.has("--in-place") || !arguments.has("--diff"),
          "--in-place and --diff exclude each other; write one");
  require(!arguments.has("--in-place") || std::ranges::count(arguments.operands, "-") == 0,
          "--in-place cannot change standard input; name a file");
  return options;
}

// A single file keeps its encoding. Several are joined into one YAML stream in UTF-8.
void join(const std::vector<File>& files, const manifest::Sink& write) {
  if (files.size() == 1) return files.front().write_result(write);
  std::optional<char> last;  // of the files written so far
  for (const File& file : files) {
    const auto pieces = file.result();
    std::string start;
    for (auto piece = pieces.begin(); piece != pieces.end() && trim(start).size() < 3; ++piece)
      start += *piece;
    const bool flow = trim(start).starts_with('{');
    const bool json = flow && trim(trim(start).substr(1)).starts_with('"');
    if (last && last != '\n') write("\n");
    // kubectl takes a stream that opens with a brace for JSON, which has no separators.
    if (start.starts_with('%')) {
      write(last ? "...\n" : "");
    } else if (last ? !start.starts_with("---") : flow) {
      write(file.yaml_file.text.find("\r\n") == std::string::npos ? "---\n" : "---\r\n");
    }
    for (const auto piece : pieces) write(json ? yaml::json_as_yaml(piece) : piece);
    if (last || !pieces.empty()) last = pieces.empty() ? '\n' : pieces.back().back();
  }
}

void diff(std::vector<File> files, const manifest::Sink& write) {
  for (File& file : files) {
    // Put the byte-order mark back, or patch(1) would not match the first line.
    const std::string_view mark = file.yaml_file.byte_order_mark ? utf8_mark : "";
    for (auto& edit : file.rewrite.edits) {
      edit.begin += mark.size();
      edit.end += mark.size();
    }
    manifest::write_diff(file.yaml_file.name, file.yaml_file.text.insert(0, mark), file.rewrite.edits, write);
  }
}

bool concerns_gke(const std::vector<File>& files) {
  std::vector<std::string_view> texts;
  bool moved_readiness = false;
  for (const File& file : files) {
    texts.emplace_back(file.yaml_file.text);
    for (const auto& edit : file.rewrite.edits)
      moved_readiness |= edit.text->find("/readyz") != std::string::npos;
  }
  return moved_readiness && manifest::may_infer_health_check(texts);
}

int inject(const Arguments& arguments) {
  auto options = read_options(arguments);
  std::vector<File> files;
  auto missing = options.containers;
  const size_t limit = options.remove ? manifest::largest_injected : manifest::largest_manifest;
  std::vector<const yaml::File*> yaml_files;
  files.reserve(arguments.operands.size());
  yaml_files.reserve(arguments.operands.size());
  for (const auto& path : arguments.operands)
    yaml_files.push_back(&files.emplace_back(path, yaml::decode(path, read_input(path, limit))).yaml_file);
  manifest::survey_input(options, yaml_files);
  for (File& file : files) {
    file.rewrite = manifest::rewrite(file.yaml_file, options);
    for (const auto& name : file.rewrite.containers) missing.erase(name);
  }
  if (!missing.empty())
    throw InputError(
        fmt::format("--container: no workload has a container named {}", printable(*missing.begin())));

  std::vector<manifest::NewContent> changed;
  for (const File& file : files) {
    for (const auto& note : file.rewrite.notes)
      fmt::print(stderr, "{}:{}: {}\n", file.yaml_file.name, note.line, note.text);
    if (arguments.has("--in-place") && !file.rewrite.edits.empty())
      changed.push_back({file.path, [&file](const manifest::Sink& write) { file.write_result(write); }});
  }
  if (options.shed) fmt::print(stderr, "{}\n", manifest::shed_note);
  if (!options.remove && !options.observe && concerns_gke(files))
    fmt::print(stderr, "{}\n", manifest::gke_note);
  if (std::ranges::all_of(files, [](const File& file) { return file.rewrite.containers.empty(); })) {
    fmt::print(stderr, "no workload found; nothing changed\n");
  }
  if (arguments.has("--in-place")) {
    manifest::replace_files(changed);
    return 0;
  }
  const auto check = [](bool written) {
    if (!written) throw InputError("standard output: cannot write it: " + error_text(errno));
  };
  const auto print = [&](std::string_view piece) {
    check(std::fwrite(piece.data(), 1, piece.size(), stdout) == piece.size());
  };
  arguments.has("--diff") ? diff(std::move(files), print) : join(files, print);
  check(std::fflush(stdout) == 0);
  return 0;
}

}  // namespace

Command inject_command() {
  return {
      .name = "inject",
      .summary = "Add the sidecar to manifests and print them. - is standard input.",
      .options =
          {
              {"--image", "IMAGE",
               fmt::format("The sidecar's image. Default: {}.", manifest::default_image())},
              {"--pull-secret", "NAME", "The Secret with which the image is pulled."},
              {"--container", "NAME", "Only this container. May be repeated.", true},
              {"--port", "PORT", "The sidecar's port; further sidecars take the next ones. Default: 17070."},
              {"--observe", "", "Leave the app's probes alone, and only log and count the verdicts."},
              {"--add-liveness", "",
               "Judge by the readiness route where there is no liveness probe, or a tcpSocket one."},
              {"--set", "KEY=VALUE", "Any setting, such as liveness.hung_after=1m. May be repeated.", true},
              {"--process", "TEXT",
               "Watch the process whose command line holds this. Shares the PID namespace."},
              {"--stacks", "RUNTIME",
               "jvm, go, python or node: log a dead app's stacks before its restart. Shares the PID "
               "namespace."},
              {"--database-secret", "NAME:KEY",
               "The Secret that holds the PostgreSQL connection string. Among several workloads, only for "
               "containers that use it."},
              {"--shed", "", "Unready within a second while a new request would wait over 2 s."},
              {"--peers", "",
               "Add a headless Service, so that a busy pod drains only while its peers have room."},
              {"--plain-container", "", "An ordinary container, for Kubernetes before 1.29."},
              {"--remove", "", "Take the sidecar out, and restore the original probes."},
              {"--in-place", "", "Replace the files instead of printing them."},
              {"--diff", "", "Print only the change, as a unified diff."},
          },
      .operand = "FILE",
      .many_operands = true,
      .run = inject};
}

}  // namespace stillalive
