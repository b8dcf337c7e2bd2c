// The matrix's app on Next.js: one route handler for every path.
import { serve } from "../../behaviour.mjs";

export const dynamic = "force-dynamic";

/**
 * @param {Request} _request
 * @param {{ params: Promise<{ path: string[] }> }} context
 */
export async function GET(_request, { params }) {
  const [route, ms] = (await params).path;
  return new Response("done\n", { status: await serve(route, ms) });
}
