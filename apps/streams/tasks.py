from apps.core.background import Lane, register
from apps.streams.sampling.pulled import due_samples, read_sample
from apps.streams.sampling.services import expired_samples, wipe_sample

register(read_sample, due=due_samples, lane=Lane.PROVIDERS)
register(wipe_sample, due=expired_samples, lane=Lane.LOCAL)
