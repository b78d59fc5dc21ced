package view

import (
	"maps"
	"testing"
)

func TestProjectsThatShareANameAreToldApart(t *testing.T) {
	got := NameProjects([]string{"/a/x/api", "/b/x/api", "/c/api", "/api", "/web", "/web", ""})
	want := ProjectNames{"/a/x/api": "a/x/api", "/b/x/api": "b/x/api", "/c/api": "c/api", "/api": "/api", "/web": "web"}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
