package main

import (
	"image"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCommittedDashboardIsCurrent(t *testing.T) {
	want, err := render()
	require.NoError(t, err)
	got, err := os.ReadFile(output)
	require.NoError(t, err)
	require.True(t, string(want) == string(got), "%s is stale: run make generate", output)
}

func TestPanelsFitSideBySide(t *testing.T) {
	var l layout
	for _, s := range sections() {
		s.collapsed = false
		l.add(s)
	}
	var taken []image.Rectangle
	for _, p := range l.panels {
		at := p["gridPos"].(object)
		place := image.Rect(0, 0, at["w"].(int), at["h"].(int)).Add(image.Pt(at["x"].(int), at["y"].(int)))
		require.LessOrEqual(t, place.Max.X, gridWidth, p["title"])
		for _, other := range taken {
			require.False(t, place.Overlaps(other), p["title"])
		}
		taken = append(taken, place)
	}
}
