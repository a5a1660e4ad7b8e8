// What src/http/dashboard.rs sends.

interface Activity {
  tuples: number;
  failed: number;
  utilisation: number;
  held_up: number;
  queue_fill: number;
  latency_ms: number | null;
  inputs: number[];
}

interface Component {
  id: string;
  kind: "spout" | "bolt";
  class: string;
  inputs: { from: string; stream: string; grouping: string }[];
  executors: number | null;
  totals: { emitted: number; executed: number; acked: number; failed: number; restarts: number } | null;
  now: Activity | null;
  bottleneck: string | null;
}

interface Sample {
  time: number;
  emitted: number;
  acked: number;
  failed: number;
  latency_ms: number | null;
  watts: number | null;
  tuples_per_joule: number | null;
}

interface Power {
  source?: string;
  scope?: string;
  is_estimate?: boolean;
  nodes?: string[];
  watts: number | null;
  problem: string | null;
}

interface Model {
  problem?: string;
  components?: { tuples: number; utilisation: number }[];
  rate_max?: number | null;
  bottleneck?: { component: string; cause: string } | null;
}

interface Vitals {
  utilisation: number | null;
  celsius: number | null;
  throttled_by: string[];
  meters: string[];
  metered_with: string[];
  tallies: Record<string, { scope: string | null; problem: string; recent_watts: number | null }>;
}

interface WorkerInfo {
  node: string;
  port: number;
  pid: number | null;
  threads: number;
  uptime_secs: number;
  tasks: Record<string, number>;
  log: string | null;
}

interface Found {
  name: string;
  decay: string;
  candidates: number;
  histogram: { low: number; bin_width: number; counts: number[]; weights?: number[] };
  cut_flow: { particle: string; cut: string; reached: number; passed: number }[];
}

interface Results {
  tracks: number;
  events: number;
  done: number | null;
  selections: Found[];
  more: number;
}

interface Tuning {
  goals: { metric: string; is_maximised: boolean }[];
  skipped: number;
  trials: { config: Record<string, number>; metrics: Record<string, number>; failure?: string }[];
}

interface Resizing {
  time: number;
  motive: "grow" | "shrink" | "roll_back";
  executors: Record<string, [number, number]>;
  rate: number;
}

interface Alert {
  time: number;
  subject: string;
  rule: string;
  seconds_left: number;
}

interface Forecast {
  standing: Alert[];
  alerts: Alert[];
  failures: { time: number; subject: string; rule: string; warned_secs: number | null }[];
  actions: { time: number; subject: string; action: string }[];
  totals: { alerts: number; failures: number };
  detection_rate: number | null;
  false_alarm_rate: number;
  healthy_samples: number;
}

interface Topology {
  id: string;
  name: string;
  status: string;
  reason: string | null;
  owner: string;
  uptime_secs: number;
  components: Component[];
  points: Sample[];
  power: Power;
  model: Model | null;
  configuration: Record<string, number | undefined>;
  workers: WorkerInfo[];
  errors: { millis: number; node: string; message: string }[];
  published: { results?: Results; tuning?: Tuning; autotune?: Resizing[]; forecast?: Forecast };
}

interface Machine {
  name: string;
  host: string;
  architecture: string;
  threads: number;
  speed: number;
  memory_mb: number;
  memory_used_mb: number;
  slots: number[];
  slots_used: number[];
  workers: number;
  workers_used: number;
  is_drained: boolean;
  vitals: Vitals;
}

interface Cluster {
  topologies: (Pick<Topology, "id" | "name" | "status" | "reason" | "owner" | "uptime_secs" | "workers"> & { tasks: number })[];
  nodes: Machine[];
  nimbuses: { host: string; port: number; is_leader: boolean; uptime_secs: number }[];
}

type Child = Node | string | null | false | undefined | Child[];
