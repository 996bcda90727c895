#pragma once

#include "scheduler/core/cache/call_table.hpp"
#include "scheduler/core/cache/label_recorder.hpp"
#include "scheduler/core/cache/load_queue.hpp"
#include "scheduler/core/cache/save_queue.hpp"
#include "scheduler/core/cache/task_keys.hpp"
#include "scheduler/core/data/broadcasts.hpp"
#include "scheduler/core/data/drainer.hpp"
#include "scheduler/core/data/lineage.hpp"
#include "scheduler/core/data/payload_store.hpp"
#include "scheduler/core/data/relay_queue.hpp"
#include "scheduler/core/data/replica_manager.hpp"
#include "scheduler/core/data/replica_repair.hpp"
#include "scheduler/core/data/small_results.hpp"
#include "scheduler/core/diagnosis/compute_times.hpp"
#include "scheduler/core/diagnosis/deadlock_detector.hpp"
#include "scheduler/core/diagnosis/shared_state_waits.hpp"
#include "scheduler/core/diagnosis/unschedulable_watch.hpp"
#include "scheduler/core/diagnosis/wait_explainer.hpp"
#include "scheduler/core/events/actor_handler.hpp"
#include "scheduler/core/events/checkpoint_handler.hpp"
#include "scheduler/core/events/primitive_handler.hpp"
#include "scheduler/core/events/report_handler.hpp"
#include "scheduler/core/events/submission_handler.hpp"
#include "scheduler/core/events/transfer_handler.hpp"
#include "scheduler/core/events/worker_loss_handler.hpp"
#include "scheduler/core/execution/assignments.hpp"
#include "scheduler/core/execution/gang_table.hpp"
#include "scheduler/core/execution/needed_tasks.hpp"
#include "scheduler/core/execution/priority_inheritance.hpp"
#include "scheduler/core/graph/detached_tasks.hpp"
#include "scheduler/core/graph/failure_log.hpp"
#include "scheduler/core/graph/families.hpp"
#include "scheduler/core/graph/memory_policy.hpp"
#include "scheduler/core/graph/ready_pools.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/graph/task_states.hpp"
#include "scheduler/core/graph/wait_table.hpp"
#include "scheduler/core/peers/crash_log.hpp"
#include "scheduler/core/peers/expected_workers.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/peer_table.hpp"
#include "scheduler/core/peers/setup_registry.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/placement/actor_dispatcher.hpp"
#include "scheduler/core/placement/backfill.hpp"
#include "scheduler/core/placement/critical_path.hpp"
#include "scheduler/core/placement/dispatcher.hpp"
#include "scheduler/core/placement/gang_placer.hpp"
#include "scheduler/core/placement/gang_reservation.hpp"
#include "scheduler/core/placement/gpu_lending.hpp"
#include "scheduler/core/placement/planner.hpp"
#include "scheduler/core/placement/work_stealer.hpp"
#include "scheduler/core/placement/worker_deadlines.hpp"
#include "scheduler/core/records/checkpoint_requests.hpp"
#include "scheduler/core/records/pass_budget.hpp"
#include "scheduler/core/records/settings.hpp"
#include "scheduler/core/shared_state/actor_table.hpp"
#include "scheduler/core/shared_state/primitive_table.hpp"
#include "scheduler/core/shared_state/taken_items.hpp"
#include "scheduler/core/transitions/backlog.hpp"
#include "scheduler/core/transitions/disconnect_cleanup.hpp"
#include "scheduler/core/transitions/lineage_trimmer.hpp"
#include "scheduler/core/transitions/task_transitions.hpp"
#include "scheduler/core/transitions/value_transitions.hpp"

namespace weft::detail::scheduler {

/// Every component of the scheduler's core, wired together. A component gets references only to members that are
/// declared before it, so the dependencies go one way. No component refers to this struct or to SchedulerCore.
struct Components {
  explicit Components(const CoreSettings& core_settings) : settings{core_settings} {}

  const CoreSettings settings;
  Time now{};  ///< The time of the event that is being handled.
  PassBudget budget{settings.steps_per_pass};
  CheckpointRequests checkpoint_requests;  ///< The next batch for the store, which the components in cache/ fill.
  PlanEvents plan_events;

  // peers/: who is connected, and what is to be sent to them.
  PeerTable peers;
  Outbox outbox{peers};
  WorkerSet workers;
  ExpectedWorkers expected{workers};
  CrashLog crashes;
  SetupRegistry setups{peers, outbox, workers, crashes};

  // graph/: the tasks, their references, and the indexes that follow from their states.
  TaskGraph graph;
  Families families{graph};
  WaitTable waits;
  ReadyPools pools;
  MemoryPolicy memory{settings, now, workers, outbox, graph};
  TaskStates states{graph, pools, memory};
  DetachedTasks detached{now, outbox, setups, graph};
  FailureLog failures;

  // shared_state/: actors, and the locks, semaphores, events, queues and variables.
  ActorTable actors{graph};
  PrimitiveTable primitives{peers, graph};
  TakenItems taken_items;

  // data/: where values are, and the budgets for keeping them.
  Broadcasts broadcasts{settings, now, peers, outbox, workers, graph};
  ReplicaManager replicas{peers, outbox, workers, broadcasts};
  RelayQueue relays{peers, outbox, graph, replicas};
  PayloadStore payloads{settings, now, peers, outbox, graph};
  Lineage lineage{settings, graph, states};
  ReplicaRepair repair{budget, outbox, workers, graph, states, replicas, payloads, lineage};
  Drainer drainer{settings, budget, peers, outbox, workers, graph, replicas, repair};
  SmallResults small_results{settings, outbox, workers};

  // cache/: durable tasks and the checkpoint.
  TaskKeys keys{settings, setups};
  CallTable calls{settings, checkpoint_requests, graph, keys};
  LabelRecorder labels{settings, checkpoint_requests, graph, keys};
  SaveQueue saves{checkpoint_requests, outbox, workers, graph, replicas, keys, calls};
  LoadQueue loads{settings, now, budget, checkpoint_requests, peers, outbox, graph, keys};

  // execution/: tasks on workers.
  GangTable gangs{outbox, workers, graph, states, keys};
  NeededTasks needed{budget, outbox, graph, calls};
  EarlyResults early_results{now, graph};
  Assignments assignments{now, plan_events, outbox, workers, crashes, graph, waits, states, replicas, gangs, needed};
  PriorityInheritance inheritance{budget, graph, states, calls};

  // transitions/: the changes of state, which fan out to the components before this line.
  ValueTransitions values{outbox,  graph,  states, broadcasts, replicas,   drainer,
                          lineage, repair, calls,  loads,      assignments};
  TaskTransitions transitions{now,           budget,        plan_events, outbox,   graph,      families,    waits,
                              memory,        states,        detached,    failures, drainer,    lineage,     payloads,
                              repair,        small_results, keys,        calls,    saves,      gangs,       assignments,
                              early_results, inheritance,   needed,      actors,   primitives, taken_items, values};
  DisconnectCleanup cleanup{budget, graph, detached, transitions};
  Backlog backlog{budget, graph, inheritance, needed, transitions, cleanup};
  LineageTrimmer trimmer{settings, graph, states, payloads, repair, lineage, backlog};

  // diagnosis/: waits that may never end, and where the time goes.
  UnschedulableWatch unschedulable{settings, now, budget, outbox, workers, expected, pools, transitions};
  DeadlockDetector deadlocks{settings, now, workers, expected, graph, waits, calls, actors, primitives};
  SharedStateWaits shared_state_waits{now, outbox, workers, states, actors, primitives};
  WaitExplainer explainer{settings, now, workers, expected, pools, states, saves, shared_state_waits};
  SlowWorkers slow_workers;
  ComputeTimes compute_times{now, slow_workers};

  // placement/: which worker runs which task.
  GangReservation reservation{now, budget, peers, graph, waits, pools};
  WorkerDeadlines deadlines{now, outbox, workers, expected};
  Backfill backfill{now, workers, waits, pools, deadlines, reservation};
  GpuLending lending{now, workers, pools, graph, waits, calls, assignments, cleanup, deadlines};
  GangPlacer gang_placer{budget,      workers, pools,     gangs,       assignments,
                         transitions, cleanup, deadlines, reservation, lending};
  CriticalPath critical_path{settings, now, workers, graph, pools, states};
  WorkStealer stealer{outbox, workers};
  ActorDispatcher actor_dispatcher{budget, peers, outbox, detached, actors, assignments, transitions, cleanup};
  Dispatcher dispatcher{budget,      workers, expected,      pools,     memory,   saves,   assignments, needed,
                        transitions, cleanup, unschedulable, deadlines, backfill, lending, reservation, gang_placer};
  Planner planner{budget, plan_events, outbox, workers, graph, pools, assignments, cleanup};

  // events/: what peers and the checkpoint store report.
  ActorHandler actor_events{outbox, graph, families, states, payloads, actors, transitions};
  PrimitiveHandler requests{now, peers, outbox, graph, primitives, taken_items, transitions};
  SubmissionHandler submissions{settings, peers,  outbox, setups,      graph,  states,      payloads, keys,
                                calls,    labels, gangs,  assignments, actors, transitions, requests};
  TransferHandler transfers{peers, outbox, graph, broadcasts, relays, repair, saves, loads, values};
  ReportHandler reports{now,          budget,   outbox,      workers,       crashes,     graph,         families,
                        waits,        detached, drainer,     gangs,         assignments, early_results, inheritance,
                        needed,       values,   transitions, compute_times, stealer,     lending,       actors,
                        actor_events, requests, submissions, transfers};
  CheckpointHandler checkpoint{budget,      graph,  small_results, calls,       saves,  loads,
                               inheritance, needed, values,        transitions, backlog};
  WorkerLossHandler worker_loss{now,     workers, crashes,      graph,       families, waits,
                                pools,   states,  drainer,      assignments, values,   transitions,
                                stealer, actors,  actor_events, requests,    transfers};
};

/// Recounts everything that the components cache, and throws if a count or a state is wrong. It visits every task.
void check_invariants(const Components& components);

}  // namespace weft::detail::scheduler
