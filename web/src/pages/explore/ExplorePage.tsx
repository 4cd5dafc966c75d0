import { Play, Square } from "lucide-preact";
import { cache } from "../../api/cache";
import { ErrorNotice } from "../../components/ErrorNotice";
import { Loaded } from "../../components/Loaded";
import { Empty } from "../../components/Empty";
import { setParams, type Params } from "../../lib/route";
import { useDraft } from "../../lib/useDraft";
import { Editor } from "./Editor";
import { MetricBrowser } from "./MetricBrowser";
import { Result } from "./Result";
import { Toolbar } from "./Toolbar";
import { useAnswer } from "./useAnswer";
import { readView } from "./view";
import "./ExplorePage.css";

const rangeVectorAdvice = "A range cannot be drawn. Wrap it in a function such as rate(), or switch to Table.";

export function ExplorePage({ params }: { params: Params }) {
  const view = readView(params);
  const [draft, setDraft] = useDraft(view.query);
  const answer = useAnswer(view);

  function run(text: string) {
    if (text !== view.query) setParams({ q: text });
    else if (text !== "") void answer.refetch();
  }

  function outcome() {
    if (view.query === "") return <MetricBrowser />;
    if (answer.error) {
      const isRange = answer.error.message.includes(`invalid expression type "range vector"`);
      return <ErrorNotice error={answer.error} advice={isRange ? rangeVectorAdvice : undefined} />;
    }
    if (!answer.isFetching && (answer.isPlaceholderData || !answer.data)) {
      return <Empty title="The query was stopped">Run it again, or narrow it first.</Empty>;
    }
    return <Loaded query={answer}>{(data) => <Result answer={data} view={view} isOld={answer.isFetching} />}</Loaded>;
  }

  return (
    <>
      <h1 class="for-screen-readers">Explore</h1>
      <div class="query-bar">
        <Editor text={draft} onEdit={setDraft} onRun={run} />
        {answer.isFetching && (
          <button
            type="button"
            class="button loading"
            onClick={() => void cache.cancelQueries({ queryKey: ["answer"] })}
          >
            <Square size={12} fill="currentColor" /> Stop
          </button>
        )}
        <button type="button" class="button primary" onClick={() => run(draft)}>
          <Play size={13} fill="currentColor" /> Run
        </button>
      </div>
      {view.query !== "" && <Toolbar view={view} params={params} />}
      {outcome()}
    </>
  );
}
