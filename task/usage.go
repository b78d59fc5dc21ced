package task

// Usage counts what a task, and everything below it, has spent.
// InputTokens leaves out the tokens that were read from or written to a cache.
type Usage struct {
	InputTokens      int64 `json:"input_tokens"`
	OutputTokens     int64 `json:"output_tokens"`
	CacheReadTokens  int64 `json:"cache_read_tokens"`
	CacheWriteTokens int64 `json:"cache_write_tokens"`
	// CostUSD is nil when any part of the usage has no known price.
	CostUSD *float64 `json:"cost_usd,omitempty"`
	// Steps counts model calls.
	Steps int `json:"steps"`
}

// Tokens is the sum of every kind of token.
func (u Usage) Tokens() int64 {
	return u.InputTokens + u.OutputTokens + u.CacheReadTokens + u.CacheWriteTokens
}

// Plus returns the sum of u and more. An unknown cost on either side makes the
// sum's cost unknown, so that a total is never silently too low.
func (u Usage) Plus(more Usage) Usage {
	switch {
	case more == Usage{}:
		return u
	case u == Usage{}:
		return more
	}
	sum := Usage{
		InputTokens:      u.InputTokens + more.InputTokens,
		OutputTokens:     u.OutputTokens + more.OutputTokens,
		CacheReadTokens:  u.CacheReadTokens + more.CacheReadTokens,
		CacheWriteTokens: u.CacheWriteTokens + more.CacheWriteTokens,
		Steps:            u.Steps + more.Steps,
	}
	if u.CostUSD != nil && more.CostUSD != nil {
		sum.CostUSD = new(*u.CostUSD + *more.CostUSD)
	}
	return sum
}
