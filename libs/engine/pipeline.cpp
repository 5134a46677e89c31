//                 ┌──────────────── piece or lane handed back ─────────────────┐
//                 ▼                                                            │
//   opener ─► dispatcher ─► workers ─► lane's sequencer ─► lane's writer ──────┤
//                 └───────► closer, or a thread that waits for the disk ───────┘
//
// The dispatcher is the limiter: it owns a fixed set of pieces, and cuts more work only when one
// comes back. It alone touches the scheduling state, so that needs no lock. No exception leaves a
// node, and a failed piece still travels the whole way, so no sequence ever has a gap.
#include "engine/pipeline.hpp"

#include <tbb/flow_graph.h>

#include <atomic>
#include <deque>
#include <mutex>
#include <thread>

#include "base/stopwatch.hpp"
#include "engine/crew.hpp"

namespace tbq {
namespace {

namespace flow = tbb::flow;

// Finishing goes before starting, and all of it before the workers' steady stream of tasks.
enum Priority : flow::node_priority_t { kOpening = 1, kDispatching, kWriting, kClosing };

struct Lane;

struct Parcel {
  Piece piece;
  Lane* lane = nullptr;
  size_t sequence = 0;
};

// One open model and its ordered writer. Lanes are reused, and their sequence runs on.
struct Lane {
  template <class Write>
  Lane(flow::graph& graph, Write write)
      : sequencer(graph, [](const Parcel* parcel) { return parcel->sequence; }),
        writer(graph, flow::serial, write, kWriting) {
    flow::make_edge(sequencer, writer);
  }

  flow::sequencer_node<Parcel*> sequencer;
  flow::function_node<Parcel*> writer;
  size_t index = 0;
  std::unique_ptr<Job> job;
  std::exception_ptr error;
  std::atomic<bool> failed = false;
  uint64_t cost_done = 0;
  double finishing = 0;

  // The dispatcher's.
  enum class State { Opening, Feeding, AtBarrier, Draining } state = State::Opening;
  size_t next_sequence = 0;
  size_t in_flight = 0;

  std::jthread syncer;
};

struct Event {
  enum class Kind { Start, Opened, Returned, Closed } kind = Kind::Start;
  Lane* lane = nullptr;
  Parcel* parcel = nullptr;
};

class Pipeline {
 public:
  Pipeline(Workload& workload, const Resources& resources, unsigned slots)
      : workload_(workload),
        resources_(resources),
        workspaces_(slots + 1),  // An arena of one thread has a second slot.
        dispatcher_(
            graph_, flow::serial, [this](Event event) { dispatch(event); }, kDispatching),
        opener_(
            graph_, flow::unlimited, [this](Lane* lane) { open(*lane); }, kOpening),
        // A limited node queues in order, so the piece that the writer needs next starts first.
        workers_(graph_, resources.threads, [this](Parcel* parcel) { work(*parcel); }),
        closer_(
            graph_, flow::unlimited, [this](Lane* lane) { dispatcher_.try_put(close(*lane)); },
            kClosing),
        syncer_(
            graph_, flow::unlimited,
            [this](Lane* lane, Gateway& gateway) { close_apart(*lane, gateway); }, kClosing) {
    flow::make_edge(syncer_, dispatcher_);
    for (Workspace& workspace : workspaces_) workspace.may_map = resources.map_input;
  }

  StageTimes run() {
    const Stopwatch watch;
    dispatcher_.try_put({});
    graph_.wait_for_all();
    if (graph_.is_cancelled()) throw std::bad_alloc();
    if (free_lanes_.size() != lanes_.size()) throw std::logic_error("the graph left work undone");
    return stage_times(watch.seconds());
  }

 private:
  using Gateway = flow::async_node<Lane*, Event>::gateway_type;

  Workspace& workspace() {
    return workspaces_.at(static_cast<size_t>(tbb::this_task_arena::current_thread_index()));
  }

  template <class Action>
  static void attempt(Lane& lane, const Action& action) {
    if (lane.failed) return;
    try {
      action();
    } catch (...) {
      lane.error = std::current_exception();
      lane.failed = true;
    }
  }

  void open(Lane& lane) {
    {
      const TimedScope timed(workspace().opening);
      attempt(lane, [&] { lane.job = workload_.open(lane.index); });
    }
    dispatcher_.try_put(lane.job ? Event{Event::Kind::Opened, &lane} : close(lane));
  }

  void work(Parcel& parcel) {
    Piece& piece = parcel.piece;
    try {
      Workspace& scratch = workspace();
      const TimedScope timed(scratch.working);
      throw_if_cancelled();
      if (!parcel.lane->failed) parcel.lane->job->work(piece, scratch);
    } catch (...) {
      piece.error = std::current_exception();
    }
    parcel.lane->sequencer.try_put(&parcel);
  }

  // Errors surface here, in order, so the first one in the model is the one reported.
  void write(Parcel& parcel) {
    Lane& lane = *parcel.lane;
    attempt(lane, [&] {
      const TimedScope timed(workspace().writing);
      if (parcel.piece.error) std::rethrow_exception(parcel.piece.error);
      lane.job->collect(parcel.piece);
      lane.cost_done += parcel.piece.cost;
      workload_.advance(lane.index, ratio(lane.cost_done, lane.job->schedule.total_cost()));
    });
    dispatcher_.try_put({Event::Kind::Returned, &lane, &parcel});
  }

  Event close(Lane& lane) {
    const TimedScope timed(lane.finishing);
    if (lane.job) attempt(lane, [&] { lane.job->finish(); });
    lane.job.reset();
    workload_.close(lane.index, std::exchange(lane.error, nullptr));
    return {Event::Kind::Closed, &lane};
  }

  void close_apart(Lane& lane, Gateway& gateway) {
    const auto close_and_report = [this, &lane, &gateway,
                                   is_cancelled = Cancellation::inherited()] {
      try {
        const Cancellation cancellation(is_cancelled);
        gateway.try_put(close(lane));
      } catch (const std::bad_alloc&) {
        graph_.cancel();
      }
      gateway.release_wait();
    };
    gateway.reserve_wait();
    try {
      // The thread may end, and the lane be used again, before it has been stored.
      const std::scoped_lock lock(syncer_mutex_);
      lane.syncer = std::jthread(close_and_report);
    } catch (const std::system_error&) {
      close_and_report();
    }
  }

  void dispatch(const Event& event) {
    if (event.kind == Event::Kind::Opened) resume(*event.lane);
    if (event.kind == Event::Kind::Returned) take_back(*event.parcel);
    if (event.kind == Event::Kind::Closed) {
      if (event.lane->state == Lane::State::Opening) --busy_lanes_;
      free_lanes_.push_back(event.lane);
    }
    feed();
    open_more();
  }

  void resume(Lane& lane) {
    lane.state = Lane::State::Feeding;
    feeding_.push_back(&lane);
  }

  void take_back(Parcel& parcel) {
    free_parcels_.push_back(&parcel);
    Lane& lane = *parcel.lane;
    if (--lane.in_flight > 0) return;
    if (lane.state == Lane::State::AtBarrier) resume(lane);
    if (lane.state == Lane::State::Draining) retire(lane);
  }

  void retire(Lane& lane) {
    --busy_lanes_;
    workload_.finish_waits_for_disk() ? syncer_.try_put(&lane) : closer_.try_put(&lane);
  }

  // Lanes take turns, so that their writers run side by side.
  void feed() {
    while (!feeding_.empty()) {
      Lane& lane = *feeding_.front();
      Schedule& schedule = lane.job->schedule;
      if (lane.failed || schedule.is_done()) {
        lane.state = Lane::State::Draining;
        if (lane.in_flight == 0) retire(lane);
      } else if (schedule.at_barrier() && lane.in_flight > 0) {
        lane.state = Lane::State::AtBarrier;
      } else {
        if (free_parcels_.empty() && parcels_.size() == resources_.pieces) return;
        send_piece(lane);
        feeding_.push_back(&lane);
      }
      feeding_.pop_front();
    }
  }

  void send_piece(Lane& lane) {
    if (free_parcels_.empty()) free_parcels_.push_back(&parcels_.emplace_back());
    Parcel& parcel = *free_parcels_.back();
    free_parcels_.pop_back();
    parcel.piece.clear();
    lane.job->schedule.fill(parcel.piece);
    parcel.lane = &lane;
    parcel.sequence = lane.next_sequence++;
    ++lane.in_flight;
    workers_.try_put(&parcel);
  }

  void open_more() {
    while (next_job_ < workload_.size() && busy_lanes_ < resources_.threads &&
           workload_.wants_more() && !Cancellation::is_wanted()) {
      if (free_lanes_.empty()) {
        if (lanes_.size() == resources_.open_models) return;
        // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): it runs a noexcept operand.
        const auto write_parcel = [this](Parcel* parcel) { write(*parcel); };
        free_lanes_.push_back(&lanes_.emplace_back(graph_, write_parcel));
      }
      Lane& lane = *free_lanes_.back();
      free_lanes_.pop_back();
      lane.index = next_job_++;
      lane.failed = false;
      lane.cost_done = 0;
      lane.state = Lane::State::Opening;
      ++busy_lanes_;
      opener_.try_put(&lane);
    }
  }

  StageTimes stage_times(double elapsed) const {
    StageTimes times = {resources_.threads, elapsed};
    for (const Workspace& workspace : workspaces_) {
      times.opening += workspace.opening;
      times.reading += workspace.reading;
      times.computing += workspace.working - workspace.reading;
      times.writing += workspace.writing;
    }
    for (const Lane& lane : lanes_) times.finishing += lane.finishing;
    const double busy = times.opening + times.reading + times.computing + times.writing +
                        (workload_.finish_waits_for_disk() ? 0 : times.finishing);
    times.waiting = std::max(elapsed * resources_.threads - busy, 0.0);
    return times;
  }

  Workload& workload_;
  Resources resources_;
  std::vector<Workspace> workspaces_;
  flow::graph graph_;
  flow::function_node<Event> dispatcher_;
  flow::function_node<Lane*> opener_;
  flow::function_node<Parcel*> workers_;
  flow::function_node<Lane*> closer_;
  flow::async_node<Lane*, Event> syncer_;
  std::mutex syncer_mutex_;

  std::deque<Parcel> parcels_;
  std::vector<Parcel*> free_parcels_;
  std::deque<Lane> lanes_;
  std::vector<Lane*> free_lanes_;
  std::deque<Lane*> feeding_;
  // Lanes count until their last piece is written. A thread takes its newest task first, so a
  // stream of new models could otherwise bury an old one's last piece.
  size_t busy_lanes_ = 0;
  size_t next_job_ = 0;
};

}  // namespace

StageTimes run_pipeline(Workload& workload, const Resources& resources) {
  Crew crew(resources.threads);
  Resources granted = resources;
  granted.threads = crew.size();
  return crew.run([&] { return Pipeline(workload, granted, resources.threads).run(); });
}

}  // namespace tbq
