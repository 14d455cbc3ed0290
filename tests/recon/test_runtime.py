from concurrent.futures import ThreadPoolExecutor

import torch

from recon.runtime import limit_torch_threads


def run_on_new_thread(*calls):
    with ThreadPoolExecutor(1) as thread:
        return [thread.submit(call).result() for call in calls][-1]


def test_thread_limit_applies_to_the_calling_thread_only():
    default_count = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        assert run_on_new_thread(limit_torch_threads, torch.get_num_threads) == 1
        assert run_on_new_thread(torch.get_num_threads) == torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(default_count)
