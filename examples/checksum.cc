// Prints the SHA-256 of every regular file under some paths, in the format that `sha256sum --check`
// reads. It hashes a bounded number of files at once, shows its progress on standard error, and
// stops at the first error or at Ctrl-C. Symbolic links are followed only if named as arguments.
//
//   checksum --jobs=8 src docs

#include <fcntl.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <format>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <print>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

#include "absl/base/thread_annotations.h"
#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gflags/gflags.h"
#include "weft/weft.h"

DEFINE_int32(jobs, 0, "number of files to hash at once; 0 selects twice the number of processors");
DEFINE_bool(progress, true, "show progress on standard error");

namespace {

namespace fs = std::filesystem;

constexpr std::size_t kChunkBytes = 64 << 10;
constexpr std::chrono::milliseconds kProgressInterval(250);

// A file name may contain any byte, so control characters are escaped.
absl::Status MakeFileError(int error, const fs::path& path) {
  return absl::ErrnoToStatus(error, absl::Utf8SafeCEscape(path.native()));
}

class Checksummer {
 public:
  // Hashes every file under `roots`. Stops at the first error, or when `context` is done.
  absl::Status Run(const weft::Context& context, std::span<char* const> roots, int job_count) {
    weft::Group group(context);
    group.SetLimit(job_count + 1);  // The directory walk is one of the group's goroutines.
    group.Go([&] {
      absl::Status status;
      for (const char* root : roots) {
        if (status.ok()) status = WalkPath(group, root);
      }
      return status;
    });
    return group.Wait();
  }

  void PrintProgress(const char* line_end) const {
    // std::print would throw if standard error failed, which is no reason to stop hashing.
    const std::string line = std::format("hashed {} of {} files, {:.1f} MB{}", hashed_count_.load(),
                                         found_count_.load(), hashed_bytes_.load() / 1e6, line_end);
    std::fputs(line.c_str(), stderr);
  }

  // As sha256sum does, this starts a line with a backslash if its file name contains escapes.
  absl::Status PrintDigests() {
    const std::lock_guard lock(mutex_);
    for (const auto& [path, digest] : digests_) {
      const std::string name =
          absl::StrReplaceAll(path, {{"\\", "\\\\"}, {"\n", "\\n"}, {"\r", "\\r"}});
      try {
        std::println("{}{}  {}", name == path ? "" : "\\", digest, name);
      } catch (const std::system_error& error) {
        return absl::ErrnoToStatus(error.code().value(), "standard output");
      }
    }
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      return absl::ErrnoToStatus(errno, "standard output");
    }
    return absl::OkStatus();
  }

 private:
  absl::Status WalkPath(weft::Group& group, const fs::path& root) {
    std::error_code error;
    const fs::file_status status = fs::status(root, error);
    if (error) return MakeFileError(error.value(), root);
    if (fs::is_directory(status)) return WalkDirectory(group, root);
    if (!fs::is_regular_file(status)) {
      return absl::InvalidArgumentError(absl::StrCat(absl::Utf8SafeCEscape(root.native()),
                                                     ": not a regular file or a directory"));
    }
    StartHashing(group, root);
    return absl::OkStatus();
  }

  absl::Status WalkDirectory(weft::Group& group, const fs::path& directory) {
    std::error_code error;
    for (fs::directory_iterator entry(directory, error);
         !error && entry != fs::directory_iterator(); entry.increment(error)) {
      absl::Status status = group.context().status();
      if (!status.ok()) return status;
      const fs::file_status entry_status = entry->symlink_status(error);
      if (error) return MakeFileError(error.value(), entry->path());
      if (fs::is_regular_file(entry_status)) StartHashing(group, entry->path());
      if (fs::is_directory(entry_status)) status = WalkDirectory(group, entry->path());
      if (!status.ok()) return status;
    }
    return error ? MakeFileError(error.value(), directory) : absl::OkStatus();
  }

  // Waits while the group is at its limit, so that the walk does not get ahead of the hashing.
  void StartHashing(weft::Group& group, const fs::path& path) {
    ++found_count_;
    group.Go([this, path](const weft::Context& context) -> absl::Status {
      absl::StatusOr<std::string> digest = HashFile(context, path);
      if (!digest.ok()) return digest.status();
      ++hashed_count_;
      const std::lock_guard lock(mutex_);
      digests_[path.native()] = *std::move(digest);
      return absl::OkStatus();
    });
  }

  // These are ordinary blocking calls: while one waits for the disk, other goroutines run.
  absl::StatusOr<std::string> HashFile(const weft::Context& context, const fs::path& path) {
    const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return MakeFileError(errno, path);
    const absl::Cleanup cleanup = [file] { close(file); };

    const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> digest_context(EVP_MD_CTX_new(),
                                                                            EVP_MD_CTX_free);
    bool ok = digest_context != nullptr &&
              EVP_DigestInit_ex(digest_context.get(), sha256_.get(), nullptr) == 1;
    std::array<char, kChunkBytes> chunk;
    while (ok) {
      if (context.done()) return context.status();
      const ssize_t size = read(file, chunk.data(), chunk.size());
      if (size < 0) return MakeFileError(errno, path);
      if (size == 0) break;
      ok = EVP_DigestUpdate(digest_context.get(), chunk.data(), size) == 1;
      hashed_bytes_ += size;
    }
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest;
    unsigned int size = 0;
    if (!ok || EVP_DigestFinal_ex(digest_context.get(), digest.data(), &size) != 1) {
      return absl::InternalError("OpenSSL could not compute SHA-256");
    }
    return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), size});
  }

  // The algorithm is looked up once, rather than for each file.
  const std::unique_ptr<EVP_MD, void (*)(EVP_MD*)> sha256_{EVP_MD_fetch(nullptr, "SHA256", nullptr),
                                                           EVP_MD_free};
  std::atomic<std::int64_t> found_count_ = 0;
  std::atomic<std::int64_t> hashed_count_ = 0;
  std::atomic<std::int64_t> hashed_bytes_ = 0;
  weft::Mutex mutex_;
  std::map<std::string, std::string> digests_ ABSL_GUARDED_BY(mutex_);  // Keyed by path.
};

// Runs `checksummer` and stores its status in `result`. Meanwhile, prints progress and cancels the
// run if a signal arrives. Returns that signal, if any.
std::optional<int> RunWithProgress(Checksummer& checksummer, std::span<char* const> roots,
                                   absl::Status& result) {
  const weft::SignalWatcher signals{SIGINT, SIGTERM};
  const weft::CancelScope scope(weft::Context::Background());
  const weft::Chan<absl::Status> finished;
  const int job_count = FLAGS_jobs > 0 ? FLAGS_jobs : 2 * weft::Procs();
  weft::WaitGroup work;
  work.Go([&] { finished.Send(checksummer.Run(scope.context(), roots, job_count)); });

  const weft::Ticker ticker(kProgressInterval);
  const char* const line_end = isatty(STDERR_FILENO) == 1 ? "\r" : "\n";
  std::optional<int> signal;
  for (bool running = true; running;) {
    weft::Select(weft::OnRecv(finished,
                              [&](std::optional<absl::Status> status) {
                                result = *status;
                                running = false;
                              }),
                 weft::OnRecv(signals.chan(),
                              [&](std::optional<int> received) {
                                signal = received;
                                scope.Cancel();
                              }),
                 weft::OnRecv(ticker.chan(), [&](std::optional<weft::Time>) {
                   if (FLAGS_progress) checksummer.PrintProgress(line_end);
                 }));
  }
  if (FLAGS_progress) checksummer.PrintProgress("\n");
  return signal;
}

int ReportFailure(int exit_status, std::string_view message) {
  std::println(stderr, "checksum: {}", message);
  return exit_status;
}

}  // namespace

int main(int argc, char** argv) {
  constexpr char kUsage[] = "usage: checksum [--jobs=N] [--noprogress] PATH...";
  // Each job holds a file descriptor, and the usual limit is 1,024.
  constexpr int kMaxJobs = 512;
  gflags::SetUsageMessage(kUsage);
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  if (argc < 2) return ReportFailure(2, kUsage);
  if (FLAGS_jobs < 0 || FLAGS_jobs > kMaxJobs) {
    return ReportFailure(
        2, absl::StrCat("--jobs is ", FLAGS_jobs, ", and must be from 0 to ", kMaxJobs));
  }

  weft::Main([roots = std::span(argv + 1, argc - 1)] {
    Checksummer checksummer;
    absl::Status result;
    if (const std::optional<int> signal = RunWithProgress(checksummer, roots, result)) {
      return ReportFailure(128 + *signal, "interrupted");
    }
    if (result.ok()) result = checksummer.PrintDigests();
    return result.ok() ? 0 : ReportFailure(1, result.message());
  });
}
