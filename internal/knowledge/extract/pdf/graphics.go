package pdf

import (
	"encoding/binary"

	"github.com/klippa-app/go-pdfium/enums"

	"roost/internal/knowledge/extract/pdf/layout"
)

const (
	maxRules       = 20_000 // on one page; a drawing with more is not searched further
	maxPathLength  = 4_000  // segments
	maxAnnotations = 2_000  // on one page
	maxRuleWidth   = 3      // points; a thicker rectangle is an area
	maxRuleSkew    = 0.5    // points between the two ends
)

// graphics is what a page draws besides text, in layout's coordinates.
type graphics struct {
	rules      []layout.Box // lines on their own
	edges      []layout.Box // the sides of areas and outlines
	strikeOuts []layout.Box // the areas of StrikeOut annotations
	links      []link
	fields     []field
	shapes     []shape // the small ones, in drawing order
	hasImages  bool
}

type link struct {
	layout.Box
	address string
}

// readObjects adds the lines of the objects in parent, which is a page or a form. count and get enumerate its objects.
func (g *graphics) readObjects(e *exports, parent uint64, count, get export, toUpright matrix) {
	for index := range e.callCount(count, parent) {
		object := e.callExport(get, parent, index)
		kind := enums.FPDF_PAGEOBJ(e.callExport(e.getObjectType, object))
		g.hasImages = g.hasImages || kind == enums.FPDF_PAGEOBJ_IMAGE
		isFull := kind != enums.FPDF_PAGEOBJ_FORM && len(g.rules)+len(g.edges) > maxRules
		if kind == enums.FPDF_PAGEOBJ_TEXT || isFull || e.callExport(e.getObjectMatrix, object, e.scratch) == 0 {
			continue
		}
		switch m := toUpright.composeMatrix(decodeMatrix(e.getScratch())); kind {
		case enums.FPDF_PAGEOBJ_FORM:
			g.readObjects(e, object, e.countFormObjects, e.getFormObject, m) // PDFium's parser bounds the depth
		case enums.FPDF_PAGEOBJ_PATH:
			g.readPath(e, object, m)
		case enums.FPDF_PAGEOBJ_IMAGE: // some drivers draw a rule as a stretched image
			if box := m.transformBox(point{}, point{1, 1}); isThin(box) {
				g.rules = append(g.rules, box)
			}
		}
	}
}

func isThin(box layout.Box) bool {
	width, height := box.Right-box.Left, box.Bottom-box.Top
	return min(width, height) <= maxRuleWidth && max(width, height) > 2*min(width, height)
}

func (g *graphics) readPath(e *exports, path uint64, m matrix) {
	segmentCount := e.callCount(e.countSegments, path)
	if segmentCount > maxPathLength || e.callExport(e.getDrawMode, path, e.scratch, e.scratch+4) == 0 {
		return
	}
	isFilled, isStroked := e.getScratch()[0] != 0, e.getScratch()[4] != 0
	// A white line counts only as the tick on a filled box.
	isInked := isStroked && isVisible(e, e.getStrokeColor, path) || isFilled && isVisible(e, e.getFillColor, path)
	if !isInked && len(g.shapes) == 0 {
		return
	}
	var lineWidth float32
	if isStroked && e.callExport(e.getStrokeWidth, path, e.scratch) != 0 {
		lineWidth = decodeFloat(e.getScratch(), 0) * m.getHeightScale()
	}
	var points []point      // of the current subpath
	var straightSides []int // the indexes of the points that end a straight line
	addSubpath := func() {
		if len(points) < 2 {
			return
		}
		box := m.transformBox(points...)
		if isShapeSized(box) && len(g.shapes) < maxAnnotations {
			g.shapes = append(g.shapes, newShape(box, m, points, straightSides, path, isStroked, isInked))
		}
		if !isInked {
			return
		}
		if len(straightSides) == len(points)-1 && isThin(box) {
			// A thick stroke is a highlight or a band, and crosses no text out.
			if lineWidth > maxRuleWidth {
				g.edges = append(g.edges, box)
			} else {
				g.rules = append(g.rules, box)
			}
			return
		}
		for _, i := range straightSides {
			side := m.transformBox(points[i-1], points[i])
			if width, height := side.Right-side.Left, side.Bottom-side.Top; min(width, height) <= maxRuleSkew && max(width, height) > maxRuleWidth {
				g.edges = append(g.edges, side)
			}
		}
	}
	for index := range segmentCount {
		segment := e.callExport(e.getSegment, path, index)
		switch enums.FPDF_SEGMENT(e.callExport(e.getSegmentType, segment)) {
		case enums.FPDF_SEGMENT_MOVETO:
			addSubpath()
			points, straightSides = points[:0], straightSides[:0]
		case enums.FPDF_SEGMENT_LINETO:
			if len(points) > 0 {
				straightSides = append(straightSides, len(points))
			}
		}
		e.callExport(e.getSegmentPoint, segment, e.scratch, e.scratch+4)
		points = append(points, decodePoint(e.getScratch(), 0))
	}
	addSubpath()
}

// isVisible is false if the color that getColor reports for object is white or transparent.
func isVisible(e *exports, getColor export, object uint64) bool {
	if e.callExport(getColor, object, e.scratch, e.scratch+4, e.scratch+8, e.scratch+12) == 0 {
		return true
	}
	getChannel := func(index int) uint32 { return binary.LittleEndian.Uint32(e.getScratch()[4*index:]) }
	return min(getChannel(0), getChannel(1), getChannel(2)) < 254 && getChannel(3) > 0
}

// readAnnotations adds the page's StrikeOut annotations, its form fields, and its links to web and mail addresses.
func (g *graphics) readAnnotations(e *exports, document, page uint64, toUpright matrix) {
	for index := range min(e.callCount(e.countAnnotations, page), maxAnnotations) {
		annotation := e.callExport(e.getAnnotation, page, index)
		switch enums.FPDF_ANNOTATION_SUBTYPE(e.callExport(e.getAnnotationSubtype, annotation)) {
		case enums.FPDF_ANNOT_SUBTYPE_STRIKEOUT:
			g.strikeOuts = append(g.strikeOuts, readAnnotationAreas(e, annotation, toUpright)...)
		case enums.FPDF_ANNOT_SUBTYPE_WIDGET:
			if text := readWidgetText(e, annotation); text != "" && e.callExport(e.getAnnotationRect, annotation, e.scratch) != 0 {
				g.fields = append(g.fields, field{toUpright.transformBox(decodePoint(e.getScratch(), 0), decodePoint(e.getScratch(), 1)), text, false})
			}
		case enums.FPDF_ANNOT_SUBTYPE_LINK:
			action := e.callExport(e.getLinkAction, e.callExport(e.getLink, annotation))
			if address := e.callString(e.getActionURI, document, action); address != "" {
				for _, box := range readAnnotationAreas(e, annotation, toUpright) {
					g.links = append(g.links, link{box, address})
				}
			}
		}
		e.callExport(e.closeAnnotation, annotation)
	}
	g.strikeOuts, g.links = g.strikeOuts[:min(len(g.strikeOuts), maxAnnotations)], g.links[:min(len(g.links), maxAnnotations)]
}

// readAnnotationAreas returns the annotation's quadrilaterals, or else its rectangle.
func readAnnotationAreas(e *exports, annotation uint64, toUpright matrix) (areas []layout.Box) {
	for index := range min(e.callCount(e.countQuads, annotation), maxAnnotations) {
		if e.callExport(e.getQuad, annotation, index, e.scratch) != 0 {
			s := e.getScratch()
			areas = append(areas, toUpright.transformBox(decodePoint(s, 0), decodePoint(s, 1), decodePoint(s, 2), decodePoint(s, 3)))
		}
	}
	if len(areas) == 0 && e.callExport(e.getAnnotationRect, annotation, e.scratch) != 0 {
		areas = append(areas, toUpright.transformBox(decodePoint(e.getScratch(), 0), decodePoint(e.getScratch(), 1)))
	}
	return areas
}
