package api

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"rowrelay/pipeline/state"
	"rowrelay/pipeline/status"
)

// Metrics serves this node's metrics. Only the leader has those of pipelines, so that sums count each once.
func (s *Server) Metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collector{s})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type collector struct{ *Server }

// Describe leaves the collector unchecked: what it has depends on the pipelines.
func (collector) Describe(chan<- *prometheus.Desc) {}

// series writes metrics that share their labels.
type series struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

func (s series) add(kind prometheus.ValueType, name, help string, value float64) {
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc("rowrelay_"+name, help, nil, s.labels), kind, value)
}

func (s series) gauge(name, help string, value float64) {
	s.add(prometheus.GaugeValue, name, help, value)
}

func (s series) flag(name, help string, set bool) {
	s.gauge(name, help, oneIf(set))
}

func oneIf(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func (s series) state(name string, current status.State) {
	states := prometheus.NewDesc("rowrelay_"+name, "1 for the current state.", []string{"state"}, s.labels)
	for _, state := range status.States {
		s.out <- prometheus.MustNewConstMetric(states, prometheus.GaugeValue, oneIf(state == current), string(state))
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	view := c.Node.Status(context.Background())
	node := series{out: out}
	node.flag("leader", "1 if this node leads.", c.Node.IsLeader())
	node.flag("has_leader", "1 if this node knows a leader.", view.Leader != "")
	if !c.Node.IsLeader() {
		return
	}
	for _, member := range view.Members {
		series{out, prometheus.Labels{"node": member.Name}}.flag("node_reachable", "1 if the leader reaches the node.", member.Reachable)
	}
	all, _, err := c.Supervisor.Status("")
	if err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
	}
	for _, p := range all {
		collectPipeline(series{out, prometheus.Labels{"pipeline": p.Name}}, p)
		for _, t := range p.Targets {
			collectTarget(series{out, prometheus.Labels{"pipeline": p.Name, "target": t.Name}}, t)
		}
	}
}

func collectPipeline(s series, p status.Pipeline) {
	s.state("pipeline_state", p.State)
	s.add(prometheus.CounterValue, "changes_total", "Row changes captured.", float64(p.Changes))
	s.gauge("pipeline_warnings", "Warnings about the source and the log.", float64(len(p.Warnings)))
	s.gauge("source_lag_seconds", "How far capture is behind the source.", p.LagSeconds)
	s.gauge("source_lag_bytes", "Bytes of the source's own log that aren't captured.", float64(p.LagBytes))
	s.gauge("slot_bytes", "WAL that PostgreSQL keeps for the slot.", float64(p.SlotBytes))
	s.gauge("log_bytes", "The log's size.", float64(p.LogBytes))
	s.gauge("log_limit_bytes", "The log's limit.", float64(p.LogLimit))
	s.gauge("tables_to_copy", "Tables that the source has yet to read.", float64(len(p.Copies)))
}

func collectTarget(s series, t status.Target) {
	s.state("target_state", t.State)
	s.flag("target_in_step", "1 if the target has every table, and all that the source had committed a moment ago.", t.InStep)
	tables := prometheus.NewDesc("rowrelay_target_tables", "The target's tables in each state.", []string{"state"}, s.labels)
	for _, tableState := range state.TableStates {
		s.out <- prometheus.MustNewConstMetric(tables, prometheus.GaugeValue, float64(t.Tables[tableState]), string(tableState))
	}
	s.gauge("target_position", "The last record of the log that the target has.", float64(t.Position))
	s.gauge("target_lag_seconds", "The age of the oldest change that the target lacks.", t.LagSeconds)
	s.gauge("target_lag_bytes", "About how much of the log the target lacks.", float64(t.LagBytes))
	s.gauge("target_warnings", "Warnings about the target.", float64(len(t.Warnings)))
	s.gauge("target_dead_letters", "Changes that the target refused, and went on without.", float64(t.DeadLetters))
	s.gauge("target_inexact_tables", "Tables for which exactness is suspended.", float64(len(t.Suspended)))
	if v := t.Verified; v != nil {
		s.flag("target_verified_equal",
			"1 if the last comparison with the source found the target equal, but for substitutes that it allows.", v.Result.IsAsAsked())
		s.gauge("target_verified_timestamp_seconds", "When that comparison began.", float64(v.Time.Unix()))
		s.gauge("target_verified_differences", "The differences that it left.", float64(v.Differences))
		s.gauge("target_verified_substitutes", "The substitutes that it found.", float64(v.Substitutes))
	}
}
