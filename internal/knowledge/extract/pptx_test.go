package extract_test

import (
	"testing"

	"roost/internal/knowledge/extract/extracttest"
)

func newSlideTextFixture() extracttest.Parts {
	buildItem := func(level, bullet, text string) string {
		return `<pPr lvl="` + level + `">` + bullet + "</pPr>" + buildRun("", text)
	}
	const arabic, letters = `<buAutoNum type="arabicPeriod" startAt="3"/>`, `<buAutoNum type="alphaLcParenBoth"/>`
	parts := extracttest.NewSlideParts("<sp><txBody>" + joinParagraphs(
		buildRun("", "10")+buildRun(`baseline="30000"`, "6")+buildRun(`baseline="0"`, " H")+buildRun(`baseline="-25%"`, "2")+
			buildRun(`strike="noStrike"`, "O ")+buildRun(`strike="dblStrike"`, "30")+buildRun("", "60"),
		buildRun(`<sym typeface="Symbol"/>`, "50 \uf06dg ")+buildRun(`<latin typeface="Symbol"/>`, "W ")+buildRun(`<hlinkClick r:id="r0"/>`, "form"),
		buildItem("0", arabic, "a"), buildItem("1", letters, "b"), buildItem("1", letters, "c"), "", buildItem("0", arabic, "d"),
		buildItem("1", letters, "e"), buildItem("0", "<buNone/>", "f"), buildItem("0", arabic, "g"),
		buildItem("0", `<buFont typeface="Wingdings"/><buChar char="û"/>`, "h"),
	) + `</txBody></sp><sp><nvSpPr><cNvPr hidden="1"/></nvSpPr><txBody>` + buildParagraph("", "Invisible") + "</txBody></sp>")
	parts["ppt/_rels/0.xml.rels"] = extracttest.BuildRelations("hyperlink=https://example.com/a")
	parts["ppt/0.xml"] = `<sld show="0">` + parts["ppt/0.xml"][len("<sld>"):]
	return parts
}

func TestSlideText(t *testing.T) {
	doc := extractAsFormat(t, "pptx", newSlideTextFixture().Zip())
	assertParagraphs(t, doc, "[hidden slide]", "10⁶ H₂O ~~30~~60", "50 µg Ω [form](https://example.com/a)",
		"3. a", "  (a) b", "  (b) c", "4. d", "  (a) e", "f", "3. g", "- ✗ h")
	assertHeadings(t, doc, "1 slide 1 (hidden) @1")
	assertNoteSubstrings(t, doc, "Hidden shapes")
}

func newSlideLayoutFixture() extracttest.Parts {
	buildPlaceholder := func(attributes, properties, text string) string {
		return "<sp><ph " + attributes + "/>" + properties + "<txBody>" + buildParagraph("", text) + "</txBody></sp>"
	}
	group := `<grpSp><grpSpPr><xfrm><off x="0" y="4572000"/><ext cx="9144000" cy="457200"/><chOff x="0" y="0"/><chExt cx="914400" cy="914400"/></xfrm></grpSpPr>` +
		extracttest.BuildTextBox(0, 0, 10, 10, "Grouped") + "</grpSp>"
	parts := extracttest.NewSlideParts(buildPlaceholder(`type="ftr" idx="9"`, "", "Footer") + group + buildPlaceholder(`idx="2"`, "", "Right") +
		buildPlaceholder(`idx="1"`, "", "Left") + extracttest.BuildTextBox(0, 0, 100, 5, "Top") + buildPlaceholder(`type="title"`, "", "Title"))
	parts["ppt/_rels/0.xml.rels"] = extracttest.BuildRelations("slideLayout=layout.xml")
	parts["ppt/_rels/layout.xml.rels"] = extracttest.BuildRelations("slideMaster=master.xml")
	parts["ppt/_rels/master.xml.rels"] = extracttest.BuildRelations("slideMaster=master.xml")
	parts["ppt/layout.xml"] = "<sldLayout>" + buildPlaceholder(`idx="1"`, "", "Prompt") + buildPlaceholder(`idx="2"`, extracttest.BuildTransform(50, 10, 40, 30)+
		`<lstStyle><lvl1pPr><buAutoNum type="romanUcPeriod"/></lvl1pPr></lstStyle>`, "Prompt") + "</sldLayout>"
	parts["ppt/master.xml"] = "<sldMaster>" + buildPlaceholder(`type="body" idx="1"`, extracttest.BuildTransform(0, 10, 40, 30), "Prompt") +
		`<bodyStyle><lvl1pPr><buChar char="✓"/></lvl1pPr></bodyStyle></sldMaster>`
	return parts
}

func TestSlideInheritsFromLayoutAndMaster(t *testing.T) {
	assertParagraphs(t, extractAsFormat(t, "pptx", newSlideLayoutFixture().Zip()), "Title", "Top", "- ✓ Left", "I. Right", "Grouped", "Footer")
}
