import { createPdf } from "./pdf";
import { callApi, checkScreen, expect, test } from "./roost";

test("a document's extracted text is shown beside its original", async ({ page, roost }) => {
  const html = `<h1>Fees</h1><p>Ten euros.</p><script>document.title = "executed"</script>`;
  const sections = Array.from({ length: 10_000 }, (_, i) => `# Part ${i + 1}\n\nStep ${i + 1} is é.\n`);
  for (const [name, content] of Object.entries({
    "50% off #1.pdf": createPdf("", "Welcome.", "Holidays are thirty days.").buffer.toString("latin1"),
    "fees.html": html,
    "long.md": sections.join("\n"),
    "broken.docx": "PK\x03\x04\0",
    "misnamed.pdf": "Plain text.",
  }))
    roost.writeFile(`admin/desk/knowledge/${name}`, content);
  await callApi(page, "POST /v1/ws/admin/agents", { path: "desk", slug: "desk" });
  await page.goto("/w/admin/a/desk/knowledge");
  const dialog = page.getByRole("dialog");
  const original = dialog.getByRole("region", { name: "Original" });
  const extracted = dialog.getByRole("region", { name: "Extracted text" });
  async function openDocument(name: string) {
    await page.keyboard.press("Escape");
    await page.getByRole("button", { name: `Text of ${name}` }).click();
  }

  await openDocument("50% off #1.pdf");
  await expect(extracted).toContainText("Welcome.");
  await dialog.getByRole("button", { name: "Next page" }).click();
  await expect(extracted).toContainText("Holidays are thirty days.");
  await expect(original.locator("canvas")).toContainText("Holidays are thirty days.");
  await checkScreen(page, "document-pdf");

  await openDocument("fees.html");
  await expect(original).toContainText(html);
  await expect(extracted).toContainText("Ten euros.");
  await expect(page).not.toHaveTitle("executed");

  await openDocument("long.md");
  await dialog.getByLabel("Page number").fill("9999");
  await expect(extracted).toContainText("Step 9999 is é.");
  await expect(original).toContainText("Only the first 200 KB are shown.");
  await checkScreen(page, "document-long");

  await openDocument("misnamed.pdf");
  await expect(dialog).toContainText("named as a PDF but is not one");

  await openDocument("broken.docx");
  await expect(dialog.getByRole("alert")).toContainText("broken.docx cannot be read.");
  await expect(original).toContainText("Download it to compare.");
  await expect(dialog.getByRole("link", { name: "Download" })).toHaveAttribute("href", /knowledge\/broken.docx$/);
});
