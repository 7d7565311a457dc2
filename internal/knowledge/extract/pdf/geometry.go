package pdf

import (
	"math"

	"roost/internal/knowledge/extract/pdf/layout"
)

type point struct{ x, y float32 }

// matrix is an affine transform, given by the images of the two unit vectors and of the origin.
type matrix struct{ xAxis, yAxis, origin point }

func (m matrix) transformVector(p point) point {
	return point{m.xAxis.x*p.x + m.yAxis.x*p.y, m.xAxis.y*p.x + m.yAxis.y*p.y}
}

func (m matrix) transformPoint(p point) point {
	p = m.transformVector(p)
	return point{p.x + m.origin.x, p.y + m.origin.y}
}

// composeMatrix returns the transform that applies inner, then m.
func (m matrix) composeMatrix(inner matrix) matrix {
	return matrix{m.transformVector(inner.xAxis), m.transformVector(inner.yAxis), m.transformPoint(inner.origin)}
}

// transformBox returns the bounding box of the images of points, which must not be empty.
func (m matrix) transformBox(points ...point) layout.Box {
	first := m.transformPoint(points[0])
	box := layout.Box{Left: first.x, Top: first.y, Right: first.x, Bottom: first.y}
	for _, p := range points[1:] {
		p = m.transformPoint(p)
		box = layout.Box{Left: min(box.Left, p.x), Top: min(box.Top, p.y), Right: max(box.Right, p.x), Bottom: max(box.Bottom, p.y)}
	}
	return box
}

// getHeightScale returns the factor by which m scales distances from the x axis.
func (m matrix) getHeightScale() float32 {
	length := float32(math.Hypot(float64(m.xAxis.x), float64(m.xAxis.y)))
	if length == 0 {
		return 0
	}
	return abs(m.xAxis.x*m.yAxis.y-m.xAxis.y*m.yAxis.x) / length
}

// oblique is the direction of text that is parallel to neither edge of the page.
const oblique = 4

// getQuarterTurns returns the counterclockwise angle of vector in quarter turns, from 0 to 3, or oblique.
func getQuarterTurns(vector point) int {
	const maxSlope = 0.05 // the text layer of a scan may be slightly skewed
	switch x, y := vector.x, vector.y; {
	case abs(y) < maxSlope*x:
		return 0
	case abs(x) < maxSlope*y:
		return 1
	case abs(y) < maxSlope*-x:
		return 2
	case abs(x) < maxSlope*-y:
		return 3
	}
	return oblique
}

// newUprightMatrix returns the transform from PDF coordinates to layout's, in which text at the angle quarterTurns runs from
// left to right. corners are two opposite corners of the page.
func newUprightMatrix(quarterTurns int, corners [2]point) matrix {
	direction := [...]point{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}[quarterTurns]
	m := matrix{xAxis: direction, yAxis: point{direction.y, -direction.x}}
	box := m.transformBox(corners[:]...)
	m.origin = point{-box.Left, -box.Top}
	return m
}

func abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }
