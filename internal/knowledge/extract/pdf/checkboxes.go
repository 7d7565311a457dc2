package pdf

import (
	"slices"

	"roost/internal/knowledge/extract/pdf/layout"
)

// The width of a check box, in points.
const minCheckBoxSize, maxCheckBoxSize = 5, 20

// shape is a subpath that is small enough to be a check box, a radio button or the mark in one.
type shape struct {
	layout.Box
	path      uint64 // handle of its object
	isFrame   bool   // it is a closed square or circle
	isRound   bool
	isOutline bool // it is stroked
	isTick    bool // it is a tick, or one line of a cross
}

func isShapeSized(box layout.Box) bool {
	width, height := box.Right-box.Left, box.Bottom-box.Top
	return min(width, height) > 1.5 && max(width, height) <= maxCheckBoxSize
}

// newShape classifies the subpath of points, which m maps into box. straightSides are the indexes of the points that end a
// straight line.
func newShape(box layout.Box, m matrix, points []point, straightSides []int, path uint64, isStroked, isInked bool) shape {
	diagonalCount, length := 0, float32(0)
	for _, i := range straightSides {
		side := m.transformBox(points[i-1], points[i])
		width, height := side.Right-side.Left, side.Bottom-side.Top
		if length += width + height; min(width, height) > maxRuleSkew {
			diagonalCount++
		}
	}
	ends := m.transformBox(points[0], points[len(points)-1])
	isClosed, width := ends.Right-ends.Left+ends.Bottom-ends.Top < maxRuleSkew, box.Right-box.Left
	return shape{
		Box: box, path: path, isOutline: isStroked, isRound: length < maxRuleSkew,
		isFrame: isInked && isClosed && diagonalCount == 0 && abs(box.Bottom-box.Top-width) < 0.15*width,
		// A filled tick has six sides, and an icon's triangle or diamond has fewer.
		isTick: isStroked && !isClosed && diagonalCount == len(points)-1 && diagonalCount <= 2 || !isStroked && diagonalCount >= 6,
	}
}

// findDrawnCheckBoxes returns the check boxes and radio buttons of a form that was printed or flattened, except those beneath
// widgets. An empty frame counts only if a frame of its size is marked, so a chart's legend does not.
func findDrawnCheckBoxes(shapes []shape, widgets []field) (boxes []field) {
	const maxMarkDistance = 3 // in shapes; a mark is drawn just after its frame
	var markedWidths []float32
	for i, frame := range shapes {
		width := frame.Right - frame.Left
		coversFrame := func(f field) bool { return containsCenter(f.Box, frame.Box) }
		if !frame.isFrame || width < minCheckBoxSize || slices.ContainsFunc(widgets, coversFrame) {
			continue
		}
		isMarked := slices.ContainsFunc(shapes[i+1:min(i+1+maxMarkDistance, len(shapes))], func(mark shape) bool {
			scale := (mark.Right - mark.Left) / width
			isDot := frame.isRound && frame.isOutline && mark.isFrame && mark.isRound && !mark.isOutline && scale < 0.8
			return (mark.isTick || isDot) && scale > 0.25 && scale < 1.3 && containsCenter(frame.Box, mark.Box) &&
				(mark.path != frame.path || frame.isOutline) // not the counter of an outlined letter
		})
		if isMarked {
			// It replaces the background or border that was drawn before it.
			boxes = slices.DeleteFunc(boxes, coversFrame)
			boxes, markedWidths = append(boxes, field{frame.Box, checkedBox, true}), append(markedWidths, width)
		} else if frame.isOutline && !slices.ContainsFunc(boxes, coversFrame) {
			boxes = append(boxes, field{frame.Box, uncheckedBox, true})
		}
	}
	return slices.DeleteFunc(boxes, func(f field) bool {
		return !slices.ContainsFunc(markedWidths, func(width float32) bool { return abs(f.Right-f.Left-width) < 0.15*width })
	})
}

func containsCenter(outer, inner layout.Box) bool {
	x, y := (inner.Left+inner.Right)/2, (inner.Top+inner.Bottom)/2
	return x > outer.Left && x < outer.Right && y > outer.Top && y < outer.Bottom
}
