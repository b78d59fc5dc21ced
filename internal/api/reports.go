package api

import (
	"net/http"

	"github.com/errand/errand/internal/engine"
)

const prometheusText = "text/plain; version=0.0.4; charset=utf-8"

// reportRoutes serve the views and the operator.
func (s *Server) reportRoutes() []route {
	const get = http.MethodGet
	return []route{
		verb(get, "/tasks/{task_id}/conversation", "Get a page of an agent's conversation", (*engine.Caller).Conversation),
		verb(get, "/usage", "Sum tokens and cost", (*engine.Caller).Usage),
		handled[struct{}, string](route{method: get, path: "/metrics", summary: "Get Prometheus metrics", mediaType: prometheusText}, s.metrics),
	}
}

func (s *Server) metrics(x *exchange, _ struct{}) error {
	x.w.Header().Set("Content-Type", prometheusText)
	return s.Meter.Write(x.r.Context(), x.caller, x)
}
