package pdf

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"reflect"

	"github.com/klippa-app/go-pdfium"
	"github.com/tetratelabs/wazero/api"
)

// scratchSize is the size in bytes of the buffer for output parameters. It bounds the length of a link's address.
const scratchSize = 4096

// exports calls PDFium's WebAssembly exports directly. It is for functions that run once per character or page object, where
// go-pdfium's wrappers, which allocate each output parameter and register each handle under a new UUID, cost many times more
// than the call itself. The library's types are internal, so they are reached by reflection.
type exports struct {
	implementation reflect.Value
	memory         api.Memory
	scratch        uint64 // address of scratchSize bytes
	stack          [8]uint64
	err            error // the first trap; every later call returns 0

	getUnicode, getTextObject, getCharOrigin, getLooseCharBox, isGenerated, hasUnicodeMapError, getCharMatrix export
	getFontSize, getFont, getBaseFontName                                                                     export
	countPageObjects, getPageObject, countFormObjects, getFormObject, getObjectType, getObjectMatrix          export
	getDrawMode, getFillColor, getStrokeColor, getStrokeWidth                                                 export
	countSegments, getSegment, getSegmentPoint, getSegmentType                                                export
	countAnnotations, getAnnotation, closeAnnotation, getAnnotationSubtype, getAnnotationRect                 export
	countQuads, getQuad, getLink, getLinkAction, getActionURI, getAnnotationFlags, getAnnotationString        export
}

type export interface {
	CallWithStack(ctx context.Context, stack []uint64) error
}

func newExports(instance pdfium.Pdfium) (*exports, error) {
	implementation := reflect.ValueOf(instance.GetImplementation()).Elem()
	module := implementation.FieldByName("Module")
	findFunction := module.MethodByName("ExportedFunction")
	e := &exports{implementation: implementation, memory: module.MethodByName("Memory").Call(nil)[0].Interface().(api.Memory)}
	var malloc export
	for name, function := range map[string]*export{
		"malloc":                          &malloc,
		"FPDFText_GetUnicode":             &e.getUnicode,
		"FPDFText_GetTextObject":          &e.getTextObject,
		"FPDFText_GetCharOrigin":          &e.getCharOrigin,
		"FPDFText_GetLooseCharBox":        &e.getLooseCharBox,
		"FPDFText_IsGenerated":            &e.isGenerated,
		"FPDFText_HasUnicodeMapError":     &e.hasUnicodeMapError,
		"FPDFText_GetMatrix":              &e.getCharMatrix,
		"FPDFTextObj_GetFontSize":         &e.getFontSize,
		"FPDFTextObj_GetFont":             &e.getFont,
		"FPDFFont_GetBaseFontName":        &e.getBaseFontName,
		"FPDFPage_CountObjects":           &e.countPageObjects,
		"FPDFPage_GetObject":              &e.getPageObject,
		"FPDFFormObj_CountObjects":        &e.countFormObjects,
		"FPDFFormObj_GetObject":           &e.getFormObject,
		"FPDFPageObj_GetType":             &e.getObjectType,
		"FPDFPageObj_GetMatrix":           &e.getObjectMatrix,
		"FPDFPath_GetDrawMode":            &e.getDrawMode,
		"FPDFPageObj_GetFillColor":        &e.getFillColor,
		"FPDFPageObj_GetStrokeColor":      &e.getStrokeColor,
		"FPDFPageObj_GetStrokeWidth":      &e.getStrokeWidth,
		"FPDFPath_CountSegments":          &e.countSegments,
		"FPDFPath_GetPathSegment":         &e.getSegment,
		"FPDFPathSegment_GetPoint":        &e.getSegmentPoint,
		"FPDFPathSegment_GetType":         &e.getSegmentType,
		"FPDFPage_GetAnnotCount":          &e.countAnnotations,
		"FPDFPage_GetAnnot":               &e.getAnnotation,
		"FPDFPage_CloseAnnot":             &e.closeAnnotation,
		"FPDFAnnot_GetSubtype":            &e.getAnnotationSubtype,
		"FPDFAnnot_GetRect":               &e.getAnnotationRect,
		"FPDFAnnot_CountAttachmentPoints": &e.countQuads,
		"FPDFAnnot_GetAttachmentPoints":   &e.getQuad,
		"FPDFAnnot_GetFlags":              &e.getAnnotationFlags,
		"FPDFAnnot_GetStringValue":        &e.getAnnotationString,
		"FPDFAnnot_GetLink":               &e.getLink,
		"FPDFLink_GetAction":              &e.getLinkAction,
		"FPDFAction_GetURIPath":           &e.getActionURI,
	} {
		*function = findFunction.Call([]reflect.Value{reflect.ValueOf(name)})[0].Interface().(export)
	}
	e.scratch = e.callExport(malloc, scratchSize)
	return e, e.err
}

// resolveHandle returns PDFium's pointer for reference, which is a key of go-pdfium's map named table.
func (e *exports) resolveHandle(table string, reference any) uint64 {
	return e.implementation.FieldByName(table).MapIndex(reflect.ValueOf(reference)).Elem().FieldByName("handle").Elem().Uint()
}

// callExport returns the 32-bit result of function.
func (e *exports) callExport(function export, arguments ...uint64) uint64 {
	if e.err != nil {
		return 0
	}
	copy(e.stack[:], arguments)
	if e.err = function.CallWithStack(context.Background(), e.stack[:]); e.err != nil {
		return 0
	}
	return uint64(uint32(e.stack[0]))
}

// callCount is callExport for a function that returns a count, or -1 on failure.
func (e *exports) callCount(function export, handle uint64) uint64 {
	return uint64(max(0, int32(e.callExport(function, handle))))
}

// getScratch returns the buffer for output parameters. The slice is valid until the next call.
func (e *exports) getScratch() []byte {
	buffer, _ := e.memory.Read(uint32(e.scratch), scratchSize) // malloc returned this range
	return buffer
}

// callString returns the string that function writes to the buffer and length that follow arguments, or "" if it is too long.
func (e *exports) callString(function export, arguments ...uint64) string {
	length := e.callExport(function, append(arguments, e.scratch, scratchSize)...)
	if length > scratchSize {
		return ""
	}
	return string(e.getScratch()[:cmp.Or(length, 1)-1])
}

func decodeFloat(buffer []byte, index int) float32 {
	return math.Float32frombits(binary.LittleEndian.Uint32(buffer[4*index:]))
}

func decodeDouble(buffer []byte, index int) float32 {
	return float32(math.Float64frombits(binary.LittleEndian.Uint64(buffer[8*index:])))
}

func decodePoint(buffer []byte, index int) point {
	return point{decodeFloat(buffer, 2*index), decodeFloat(buffer, 2*index+1)}
}

func decodeMatrix(buffer []byte) matrix {
	return matrix{decodePoint(buffer, 0), decodePoint(buffer, 1), decodePoint(buffer, 2)}
}
