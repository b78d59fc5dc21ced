package web

import (
	"net/http"
	"strconv"
)

// A list whose pages can only be found in one direction keeps the way back in its address. Each
// page adds its position to the query, and the last value of a parameter is the one that counts.

// number reads a count from the query. Anything else is zero, which every page takes as its default.
func number(r *http.Request, name string) int {
	trail := r.URL.Query()[name]
	if len(trail) == 0 {
		return 0
	}
	n, _ := strconv.Atoi(trail[len(trail)-1])
	return max(n, 0)
}

// linkOnward leads to the page at the next position.
func linkOnward(r *http.Request, next map[string]int) string {
	query := r.URL.Query()
	for name, n := range next {
		query.Add(name, strconv.Itoa(n))
	}
	return "?" + query.Encode()
}

// linkBack leads to the page that led here. It is empty on the first.
func linkBack(r *http.Request, names ...string) (link string) {
	query := r.URL.Query()
	for _, name := range names {
		if trail := query[name]; len(trail) > 0 {
			query[name] = trail[:len(trail)-1]
			link = "?" + query.Encode()
		}
	}
	return link
}
