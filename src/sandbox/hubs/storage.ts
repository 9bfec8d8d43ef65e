import { createHmac, randomBytes } from 'node:crypto';
import { type SandboxReply, type SandboxRequest, SandboxServer } from '../server';
import type { Download, Downloads } from './downloads';
import type { SandboxHubSettings } from './settings';

/** The CDN of both hubs: it serves `/<hub>/<repository>/<id>/<path>` to a signed URL until that expires. */
export class SandboxStorage extends SandboxServer {
  private readonly key = randomBytes(32);
  private readonly objects = new Map<string, Download>();

  constructor(
    private readonly settings: SandboxHubSettings,
    private readonly downloads: Downloads,
  ) {
    super();
  }

  /** Names the host by which the caller reached the hub, so that the URL also works from another container. */
  signedUrl(request: SandboxRequest, download: Download): string {
    const { hub, repository, file } = download;
    const url = new URL(`http://${request.headers.host}`);
    url.port = new URL(this.url).port;
    url.pathname = `/${hub}/${repository}/${file.fingerprint.slice(0, 16)}/${file.path}`;
    this.objects.set(url.pathname, download);
    const expiresMs = String(Date.now() + this.settings.signedUrlLifetimeMs);
    url.search = `Expires=${expiresMs}&Signature=${this.sign(url.pathname, expiresMs)}`;
    return url.href;
  }

  protected serve(request: SandboxRequest): SandboxReply {
    const { pathname, searchParams } = request.url;
    const expiresMs = searchParams.get('Expires') ?? '';
    const download = this.objects.get(pathname);
    const isValid = searchParams.get('Signature') === this.sign(pathname, expiresMs) && Date.now() < Number(expiresMs);
    if (download && isValid) return this.downloads.reply(request, download);
    // A guess at the body: this is how S3 words it.
    const body = '<Error><Code>AccessDenied</Code><Message>Request has expired</Message></Error>';
    return { status: 403, headers: { 'content-type': 'application/xml' }, body };
  }

  private sign(pathname: string, expiresMs: string): string {
    return createHmac('sha256', this.key).update(`${pathname} ${expiresMs}`).digest('hex');
  }
}
