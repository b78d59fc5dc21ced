package model_test

import (
	"context"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/errand/errand/internal/model"
)

// BenchmarkMemoryInFlight reports the live heap and stacks of 1,000 open
// streams with 50 KB of history each, the test server's side included.
func BenchmarkMemoryInFlight(b *testing.B) {
	for _, api := range apis {
		b.Run(string(api), func(b *testing.B) {
			endpoint := serve(b, api, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				_, _ = io.WriteString(w, "data: {}\n\n")
				_ = http.NewResponseController(w).Flush()
				<-r.Context().Done()
			}))
			for b.Loop() {
				ctx, cancel := context.WithCancel(b.Context())
				var calls sync.WaitGroup
				for range 1000 {
					opened := make(chan struct{})
					request := ask()
					request.Messages[0].Text, request.OnProgress = strings.Repeat("x", 50_000), sync.OnceFunc(func() { close(opened) })
					calls.Go(func() {
						if _, err := model.Generate(ctx, endpoint, request); ctx.Err() == nil {
							b.Errorf("the stream ended: %v", err)
						}
						request.OnProgress()
					})
					<-opened
				}
				runtime.GC()
				var memory runtime.MemStats
				runtime.ReadMemStats(&memory)
				b.ReportMetric(float64(memory.HeapAlloc+memory.StackInuse)/1e6, "MB")
				cancel()
				calls.Wait()
			}
		})
	}
}
