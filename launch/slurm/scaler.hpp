#pragma once

#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "launch/slurm/ledger.hpp"
#include "launch/slurm/runtime.hpp"

namespace weft::detail::slurm {

struct ScalingPolicy {
  /// How long a job stays idle, or a queued one unneeded, before it is given up.
  Duration idle_time = std::chrono::seconds{30};
  /// How long a new job gets to relieve memory pressure or a lack of resources before more are asked for.
  Duration relief_time = std::chrono::seconds{10};
  /// squeue runs this often just after something has happened, and ever more seldom while nothing does.
  Duration fastest_listing = std::chrono::seconds{1};
  Duration slowest_listing = std::chrono::seconds{30};
  /// The first wait after sbatch declines. It doubles up to 32 times this.
  Duration backoff = std::chrono::seconds{2};
  /// The first wait after jobs turn out not to work. It doubles up to 32 times this.
  Duration pause = std::chrono::minutes{1};
  int deaths_before_pause = 3;
  Duration proving_time = std::chrono::seconds{10};
  /// Backstops, after which scancel ends a job: it runs without a worker; its workers left on purpose, but it has not
  /// ended; its workers were asked to leave, and have not.
  Duration join_limit = std::chrono::minutes{10};
  Duration exit_limit = std::chrono::seconds{15};
  Duration retire_limit = std::chrono::minutes{10};
};

/// How many jobs there may be. Jobs that drain do not count, so that their replacements can queue in time.
struct JobRange {
  int least = 0;
  int most = 0;
};

namespace action {

/// Run sbatch, and answer with `Scaler::submitted`.
struct Submit {};
/// Run squeue, and answer with `Scaler::listed` or `Scaler::listing_failed`.
struct List {};
struct Cancel {
  std::vector<std::string> job_ids;
};
struct Retire {
  std::string job_id;
};
struct Report {
  bool fatal = false;
  std::string text;
  std::optional<QueueEntry> witness{};  ///< A job whose exit code and log belong after the text.
};

}  // namespace action

using Action = std::variant<action::Submit, action::List, action::Cancel, action::Retire, action::Report>;

/// Decides when to submit, retire and cancel jobs. It does no I/O and reads no clock. The actions of one step must be
/// carried out, and answered, before the next.
class Scaler {
 public:
  /// Jobs that squeue shows as coming from `script` are ours.
  Scaler(ScalingPolicy policy, int slots_per_job, std::string script);

  void set_range(JobRange range) { range_ = range; }

  /// Asks for at most one submission, so call it again at once if it returns any action.
  [[nodiscard]] std::vector<Action> step(const Demand& demand, Time now);

  void submitted(const Submission& submission, Time now);
  void listed(std::vector<QueueEntry> listing, Time now);
  void listing_failed(const std::string& why, Time now);

  [[nodiscard]] Overview overview() const;

  /// Whether a job of ours may exist that `overview` does not show.
  [[nodiscard]] bool may_have_strays() const { return listings_owed_ > 0; }

 private:
  /// Why submissions are held back, and until when.
  struct Hold {
    action::Report report{};  ///< Its text is empty if nothing holds them. It is fatal if it may become so.
    Time until{};
    int times = 0;

    void extend(action::Report why, Duration first_wait, Time now);
    explicit operator bool() const { return !report.text.empty(); }
  };

  void take_news(const Demand& demand, Time now);
  void count_death(const Job& job, const std::string& how, Time now);
  void pause(action::Report why, Time now);
  void review_pending(Time now);
  void apply_backstops(Time now);
  [[nodiscard]] int jobs_wanted(const Demand& demand, Time now);
  void shrink(Time now);
  void cancel(Job& job, Time now);
  void report_member_failures(Time now);
  void warn_once(const std::string& topic, action::Report report);
  [[nodiscard]] bool may_submit(Time now) const;
  [[nodiscard]] bool listing_is_due(Time now) const;
  [[nodiscard]] int counted_jobs() const;
  [[nodiscard]] bool any_job_gives_hope() const;

  ScalingPolicy policy_;
  int slots_per_job_;
  std::string script_;
  JobRange range_;
  Ledger ledger_;

  int wanted_ = 0;
  int wanted_for_relief_ = 0;
  std::optional<Time> last_join_;
  std::optional<Time> surplus_since_;

  std::optional<std::vector<QueueEntry>> fresh_listing_;
  Time last_listing_{};
  Time last_event_{};
  int listings_owed_ = 0;  ///< After an sbatch with an unknown outcome: how many must come before the next one.
  int failed_listings_ = 0;
  std::string listing_failure_;

  Hold backoff_;  ///< sbatch declines.
  Hold pause_;    ///< Jobs die or cannot start.
  int deaths_ = 0;
  bool failure_reported_ = false;
  std::set<std::string> topics_warned_of_;

  std::vector<std::string> to_cancel_;
  std::vector<Action> actions_;
};

}  // namespace weft::detail::slurm
