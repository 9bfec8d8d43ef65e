/** HTML that is safe as it stands. Only the `html` tag makes it. */
export interface Markup {
  readonly markup: string;
}

type Content = Markup | string | number | false | null | undefined | Content[];

function render(content: Content): string {
  if (Array.isArray(content)) return content.map(render).join('');
  if (content === false || content == null) return '';
  if (typeof content === 'object') return content.markup;
  return String(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Whatever is put into the template stays text, unless it is itself the result of this tag. */
export const html = (template: TemplateStringsArray, ...contents: Content[]): Markup => ({
  markup: template.map((part, at) => part + render(contents[at])).join(''),
});
