import { useEffect, useMemo, useState } from 'preact/hooks';
import type { ImageRef } from '../../client/index.ts';
import { useQuery } from '../requests.ts';
import { Problem } from './Problem.tsx';

export function Picture({ blob, alt }: { blob: Blob; alt: string }) {
  const url = useMemo(() => URL.createObjectURL(blob), [blob]);
  useEffect(() => () => URL.revokeObjectURL(url), [url]);
  return <img src={url} alt={alt} />;
}

export function TaskImages({ task, images, alt }: { task: string; images: ImageRef[] | undefined; alt: string }) {
  if (!images?.length) return null;
  return (
    <div class="images">
      {images.map((image) => (
        <TaskImage key={image.id} task={task} image={image} alt={alt} />
      ))}
    </div>
  );
}

/** The bytes need the key, which an `img` cannot send. Its room is kept, so that nothing jumps when it comes. */
function TaskImage({ task, image, alt }: { task: string; image: ImageRef; alt: string }) {
  const { data, problem } = useQuery(image.id, (client, signal) => client.image(task, image.id, { signal }));
  const [enlarged, setEnlarged] = useState(false);
  if (problem) return <Problem text={problem} />;
  const size = { '--width': image.width, '--height': image.height };
  return (
    <button type="button" class="image" style={size} aria-pressed={enlarged} onClick={() => setEnlarged(!enlarged)}>
      {data && <Picture blob={data} alt={alt} />}
    </button>
  );
}
