"""Write the proposals that a config's ProposalMixtureDataset trains on."""

import argparse

from mmfacedet import FaceDetector
from mmfacedet.engine import load_config
from mmfacedet.engine.mining import mine_proposals
from mmfacedet.errors import InputError
from mmfacedet.shipped import SHIPPED_MODEL

if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('config', help="a file or a shipped config's name")
    parser.add_argument('--data-root', metavar='DIR')
    parser.add_argument(
        '--model',
        default=SHIPPED_MODEL,
        help='the detector, as for `mmfacedet detect` (default: %(default)s)',
    )
    parser.add_argument(
        '--teacher', help='a stronger model, to score doubtful model labels'
    )
    parser.add_argument('--workers', type=int, default=1, metavar='N')
    parser.add_argument('--device', default='cpu', help='cpu, cuda or cuda:N')
    args = parser.parse_args()
    try:
        cfg = load_config(args.config, data_root=args.data_root)
        backend = FaceDetector(args.model, device=args.device).backend
        teacher = None
        if args.teacher:
            teacher = FaceDetector(args.teacher, device=args.device).backend
        print(mine_proposals(cfg, backend, teacher, args.workers))
    except InputError as error:
        parser.error(str(error))
